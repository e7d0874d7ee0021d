"""Timings on a device, each beside its baseline. Each check returns a line."""

import statistics
import time
from collections.abc import Callable
from functools import partial

import torch
from benchmarks.models import Training
from benchmarks.timing import speech
from benchmarks.training import lyapunov_contenders

from espnet_cisbwe import BandwidthExtender
from espnet_cisbwe.bwe.generators import GENERATORS

_WARM_UP_CALLS = 3
_TIMED_CALLS = 10
_SECONDS_OF_AUDIO = 10


def _milliseconds(function: Callable[[], object], device: str) -> float:
    """Return the median time of a call, until the device has finished it."""
    times = []
    for _ in range(_WARM_UP_CALLS + _TIMED_CALLS):
        started = time.perf_counter()
        function()
        torch.get_device_module(device).synchronize(device)
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times[_WARM_UP_CALLS:])


def _tune_as_the_configs_do() -> None:
    torch.backends.cuda.matmul.allow_tf32 = True
    torch.backends.cudnn.allow_tf32 = True
    torch.backends.cudnn.benchmark = True


def training_step(variant: str, device: str) -> str:
    """Time the published step and AP-BWE's, both as `tf32`, `bfloat16`, or either `+graphs`."""
    _tune_as_the_configs_do()
    conf = {"bfloat16": "bfloat16" in variant, "cuda_graphs": "graphs" in variant}
    times = []
    for name in ("bwe/cisbwe_16k", "bwe/ap_bwe_16k"):
        training = Training(name, ["--model_conf", str(conf)]).to(device)
        times.append(_milliseconds(training.step, device))
    ours, theirs = times
    return f"CIS-BWE {ours:.1f} ms, AP-BWE {theirs:.1f} ms: {theirs / ours:.2f}x"


def lyapunov(device: str) -> str:
    """Time the Lyapunov features of a published batch, with their gradient."""
    ours, theirs = (_milliseconds(function, device) for function in lyapunov_contenders(device))
    return f"{ours:.2f} ms, by distance matrix {theirs:.2f} ms: {theirs / ours:.1f}x"


def inference(device: str) -> str:
    """Time the generators alone at 48 kHz, and a whole call of the bundled model."""
    _tune_as_the_configs_do()
    wave = torch.tensor(speech(_SECONDS_OF_AUDIO, 48000), device=device)[None]
    calls: dict[str, Callable[[], object]] = {}
    for label, name in {"CIS-BWE": "cisbwe", "AP-BWE": "ap_bwe"}.items():
        generator = GENERATORS.build(name, {}, 48000).to(device).eval()
        calls[label] = torch.inference_mode()(partial(generator, wave, wave.new_zeros(1)))
    extender = BandwidthExtender.from_pretrained(device=device)
    calls["bundled"] = partial(extender, speech(_SECONDS_OF_AUDIO, 16000), 16000)
    times = [f"{label} {_milliseconds(call, device):.1f} ms" for label, call in calls.items()]
    return f"{_SECONDS_OF_AUDIO} s of audio: {', '.join(times)}"
