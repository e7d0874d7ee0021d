"""Any shipped config as a model with a batch to train on, which needs no corpus."""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchmarks.timing import ROOT, speech
from espnet_cisbwe.dsp.resample import PASSBAND, through_rate
from espnet_cisbwe.io.config import Config, parse_yaml, read_config
from espnet_cisbwe.ssi.augmentation import centre_crop
from espnet_cisbwe.ssi.emg import SAMPLES_PER_FRAME
from espnet_cisbwe.ssi.streams import Preparation, encoded_streams
from espnet_cisbwe.tasks.bwe import BWETask
from espnet_cisbwe.tasks.ssi import SSITask
from espnet_cisbwe.tasks.vocoder import VocoderTask
from espnet_cisbwe.vocoder.mel import Mel

Batch = dict[str, Tensor]

TASKS: dict[str, Any] = {"bwe": BWETask, "ssi": SSITask, "vocoder": VocoderTask}
# A recipe would fill these in from its corpus, or from a download.
_STAND_INS = {"ssi": ["--lip_checkpoint", "none", "--phones", "sil", "a", "b"]}
_NARROW_FS = 4000
# Without some hiss, the phase of an empty band would be decided by rounding.
_HISS = 1e-3
_TAKE_FRAMES = 40


class Training:
    """A config's model with random weights, its optimisers, and a batch.

    Args:
        name: The config's path below conf/, without its suffix, such as `bwe/mini`.
        options: Further options, as for `--train_args`.
        batch_size: By default, the config's.
    """

    def __init__(
        self, name: str, options: Sequence[str] = (), batch_size: int | None = None
    ) -> None:
        kind = name.split("/")[0]
        self.task = TASKS[kind]
        words = ["--config", str(config_path(name)), *_STAND_INS.get(kind, []), *options]
        self.args = self.task.get_parser().parse_args(words)
        if kind != "ssi" and self.args.generator is None:
            # A config for fine-tuning takes its generator from the model that it starts from.
            self.args.generator = _base_generator(config_path(name))
        torch.manual_seed(0)
        self.model = self.task.build_model(self.args)
        examples = _EXAMPLES[kind](vars(self.args), batch_size or self.args.batch_size)
        self.batch = _collate(self.task, self.args, list(examples))
        self.to("cpu")

    def to(self, device: str) -> "Training":
        """Move the model and the batch, and start the optimisers anew."""
        self.model.to(device)
        self.batch = {name: tensor.to(device) for name, tensor in self.batch.items()}
        self.optimisers = self.task.build_optimizers(self.args, self.model)
        return self

    def turns(self) -> Iterator[tuple[Tensor, dict[str, Tensor], torch.optim.Optimizer]]:
        """Yield the loss, the logged figures and the optimiser of each turn of one step."""
        if len(self.optimisers) == 1:
            loss, stats, _ = self.model(**self.batch)
            yield loss, stats, self.optimisers[0]
            return
        for generator_turn in (False, True):
            turn = self.model(**self.batch, forward_generator=generator_turn)
            yield turn["loss"], turn["stats"], self.optimisers[turn["optim_idx"]]

    def step(self) -> dict[str, float]:
        """Take a step as ESPnet's trainers do, and return the figures that they would log."""
        logged: dict[str, float] = {}
        for loss, stats, optimiser in self.turns():
            logged |= {name: value.item() for name, value in stats.items()}
            loss.backward()
            norm = torch.nn.utils.clip_grad_norm_(self.model.parameters(), self.args.grad_clip)
            if not norm.isfinite():
                raise ArithmeticError("the gradient is not finite")
            optimiser.step()
            for each in self.optimisers:
                each.zero_grad()
        return logged


def config_path(name: str) -> Path:
    """Return the file of a config such as `bwe/mini`."""
    return ROOT / "conf" / f"{name}.yaml"


def _base_generator(path: Path) -> str:
    base = path.parent / str(parse_yaml(path.read_text(), path)["base"])
    return read_config(base)["generator"] or _base_generator(base)


def _collate(task: Any, args: argparse.Namespace, examples: list[dict[str, Any]]) -> Batch:
    named = [(str(number), example) for number, example in enumerate(examples)]
    _, batch = task.build_collate_fn(args, True)(named)
    return {name: x.float() if x.is_floating_point() else x for name, x in batch.items()}


def _crops(count: int, samples: int, fs: int) -> np.ndarray:
    """Return consecutive crops of speech, (count, samples)."""
    wave = speech(count * samples / fs, fs).reshape(count, samples)
    return wave + _hiss(wave.shape)


def _hiss(shape: tuple[int, ...]) -> np.ndarray:
    return np.random.default_rng(0).normal(0, _HISS, shape).astype("f4")


def _extension_examples(config: Config, count: int) -> Iterator[dict[str, Any]]:
    fs = config["fs"]
    cutoff = PASSBAND * _NARROW_FS / 2
    for wave in _crops(count, config["segment_size"], fs):
        quiet = through_rate(wave, fs, _NARROW_FS)
        yield {
            "speech": wave,
            "narrow": quiet + _hiss(quiet.shape)[::-1],
            "quiet": quiet,
            "cutoffs": np.full_like(wave, cutoff),
            "cutoff": np.array([cutoff]),
            "bandwidth": np.array([fs / 2]),
            "rms": np.array([wave.std()]),
        }


def _vocoder_examples(config: Config, count: int) -> Iterator[dict[str, Any]]:
    mel = Mel.from_config(config)
    frames = config["segment_frames"]
    for wave in _crops(count, frames * mel.hop, mel.fs):
        yield {
            "speech": wave,
            "mel": mel(wave),
            "f0": np.linspace(110, 190, frames),
            "voiced": np.linspace(0, 2, frames).round() % 2,
            "exact": np.ones(1),
            "rms": np.array([wave.std()]),
        }


def random_streams(config: Config, frames: int) -> dict[str, np.ndarray]:
    """Return noise in the shape of a prepared take's `emg` and `video`, if the model reads them."""
    settings = Preparation(config)
    rng = np.random.default_rng(frames)
    video_frames = round(frames * settings.video.fps / settings.mel.frame_rate)
    side = settings.video.size
    streams = {
        "emg": rng.normal(size=(SAMPLES_PER_FRAME * frames, settings.emg.channels)).astype("f4"),
        "video": rng.integers(255, size=(video_frames, side, side), dtype="u1"),
    }
    return {name: streams[name] for name in encoded_streams(config)}


def _silent_speech_examples(config: Config, count: int) -> Iterator[dict[str, Any]]:
    """Yield takes of unequal lengths, of which every other one is silent."""
    rng = np.random.default_rng(0)
    for take in range(count):
        frames = _TAKE_FRAMES - 3 * take
        streams = random_streams(config, frames)
        if "video" in streams:
            streams["video"] = centre_crop(streams["video"])
        yield streams | {
            "mel": rng.normal(size=(frames, Preparation(config).mel.n_mels)),
            "phones": rng.integers(len(config["phones"]), size=frames),
            "units": np.array([0, 1, 2]),
            "frames": np.array([frames]),
            "silent": np.array([take % 2]),
        }


_EXAMPLES = {
    "bwe": _extension_examples,
    "ssi": _silent_speech_examples,
    "vocoder": _vocoder_examples,
}
