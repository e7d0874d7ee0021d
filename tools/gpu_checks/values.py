"""Checks that a device computes what the CPU does. Each returns a line, or raises an error."""

import math
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from benchmarks.models import Training, random_streams
from benchmarks.timing import speech
from espnet2.utils.yaml_no_alias_safe_dump import yaml_no_alias_safe_dump
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from espnet_cisbwe import BandwidthExtender, SilentSpeechSynthesizer
from espnet_cisbwe.bwe.espnet_model import BWEModel
from espnet_cisbwe.chaos.neighbours import nearest_neighbours, search_on_device
from espnet_cisbwe.io.model_files import ModelFiles
from espnet_cisbwe.ssi.espnet_model import SSIModel
from espnet_cisbwe.vocoder.hiftnet import HiFTNet, HiFTNetBfloat16
from espnet_cisbwe.vocoder.mel import Mel
from gpu_checks.worker import Mismatch

# Rounding alone can flip a phase from pi to -pi, or choose another of two near neighbours,
# and that moves the critics' gradients far more than their losses.
_LOSS_TOLERANCE = 0.01
_GRADIENT_TOLERANCE = 0.1
_BFLOAT16_LOSS_TOLERANCE = 0.05
_LEAST_SNR_DB = 40
_LEAST_BFLOAT16_SNR_DB = 10
_BATCH_SIZE = 2
_PLAIN_MODELS = {
    "bwe": "{bfloat16: false, cuda_graphs: false}",
    "ssi": "bfloat16=false",
    "vocoder": "warm_up_steps=0",
}
_DRAWS = (torch.rand, torch.randn)
_DRAWS_LIKE = (torch.rand_like, torch.randn_like, torch.randint_like)


class _DrawsOnCPU(TorchFunctionMode):
    """Gives every device the random numbers that the CPU would draw."""

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if function in _DRAWS and "device" in kwargs:
            return function(*args, **kwargs | {"device": "cpu"}).to(kwargs["device"])
        if function in _DRAWS_LIKE:
            like, *others = args
            return function(like.cpu().contiguous(), *others, **kwargs).to(like.device)
        return function(*args, **kwargs)


class _Values(NamedTuple):
    """The loss of each turn of a step, and its gradient as one vector."""

    losses: list[float]
    gradients: list[Tensor]


def _judged(line: str, passed: bool) -> str:
    if not passed:
        raise Mismatch(line)
    return line


def small_training(name: str, *options: str) -> Training:
    """Return a config's training with a small batch and no dropout, past any warm-up."""
    plain = ["--model_conf", _PLAIN_MODELS[name.split("/")[0]]]
    training = Training(name, [*plain, *options], _BATCH_SIZE)
    for module in training.model.modules():
        if isinstance(module, nn.Dropout):
            module.p = 0.0
    for weight in training.model.parameters():
        # A layer that starts at zero would hide every layer before it.
        if weight.dim() > 1 and not weight.any():
            nn.init.normal_(weight, std=0.01)
    return training


def _values(training: Training) -> _Values:
    """Compute a step's losses and gradients, but leave the weights as they are."""
    values = _Values([], [])
    for loss, _, _ in training.turns():
        loss.backward()
        found = [weight.grad for weight in training.model.parameters() if weight.grad is not None]
        values.losses.append(loss.item())
        values.gradients.append(torch.cat([gradient.flatten() for gradient in found]).cpu())
        training.model.zero_grad()
    return values


def _values_with_fixed_draws(training: Training) -> _Values:
    torch.manual_seed(0)
    with _DrawsOnCPU():
        return _values(training)


def _error(found: Any, reference: Any) -> float:
    """Return the size of the difference as a share of the reference's. NaN counts as infinite."""
    found = torch.as_tensor(found).double()
    reference = torch.as_tensor(reference).double()
    share = (found - reference).norm() / reference.norm().clamp(min=1e-30)
    return float(share.nan_to_num(math.inf))


def _errors(found: _Values, reference: _Values) -> tuple[float, float]:
    """Return the largest error of a turn's loss, and that of a turn's gradient."""
    loss = max(map(_error, found.losses, reference.losses))
    return loss, max(map(_error, found.gradients, reference.gradients))


def training_step(name: str, device: str) -> str:
    """Compare a step's losses and gradients. Then update the weights, and validate."""
    on_cpu = _values_with_fixed_draws(small_training(name))
    # It is built anew, because a loss keeps constants on the device on which it first ran.
    training = small_training(name).to(device)
    loss, gradient = _errors(_values_with_fixed_draws(training), on_cpu)
    line = f"loss off by {loss:.0e}, gradient by {gradient:.0e}"
    passed = loss < _LOSS_TOLERANCE and gradient < _GRADIENT_TOLERANCE
    if isinstance(training.model, BWEModel | SSIModel):
        training.model.bfloat16 = True
        loss, gradient = _errors(_values_with_fixed_draws(training), on_cpu)
        line += f"; in bfloat16, {loss:.0e} and {gradient:.0e}"
        passed = passed and loss < _BFLOAT16_LOSS_TOLERANCE and math.isfinite(gradient)
    _judged(line, passed)

    training.step()
    training.model.eval()
    with torch.no_grad():
        validated = all(loss.isfinite() for loss, _, _ in training.turns())
    return _judged(line if validated else "the validation loss is not finite", validated)


def recorded_step(name: str, device: str) -> str:
    """Compare CUDA graphs with plain steps, after the weights and the batch have changed."""
    plain = small_training(name).to(device)
    recorded = small_training(name, "--model_conf", "cuda_graphs=true").to(device)
    recorded.step()
    recorded.step()
    plain.model.load_state_dict(recorded.model.state_dict())
    recorded.batch = {key: tensor.flip(-1) for key, tensor in recorded.batch.items()}
    plain.batch = recorded.batch
    # A graph draws its random numbers anew at each replay, from the same generator.
    torch.manual_seed(0)
    found = _values(recorded)
    torch.manual_seed(0)
    loss, gradient = _errors(found, _values(plain))
    line = f"loss off by {loss:.0e}, gradient by {gradient:.0e}, against the same device"
    return _judged(line, loss < _LOSS_TOLERANCE and gradient < _GRADIENT_TOLERANCE)


def _snr_db(found: np.ndarray, reference: np.ndarray) -> float:
    return -20 * math.log10(max(_error(found, reference), 1e-10))


def _compare_outputs(run: Callable[[str, bool], np.ndarray], device: str) -> str:
    """Compare what `run(device, bfloat16)` returns with the CPU's output in float32."""
    reference = run("cpu", False)
    full = _snr_db(run(device, False), reference)
    reduced = _snr_db(run(device, True), reference)
    line = f"error {full:.0f} dB below the output; in bfloat16, {reduced:.0f} dB"
    return _judged(line, full > _LEAST_SNR_DB and reduced > _LEAST_BFLOAT16_SNR_DB)


def _extender(model: ModelFiles | None, device: str, bfloat16: bool) -> BandwidthExtender:
    precision = "bfloat16" if bfloat16 else "float32"
    return BandwidthExtender.from_pretrained(model, device, precision=precision)


def bundled_model(use: str, device: str) -> str:
    """Compare a `call`, a call that must `denoise`, or a `stream` with ONNX Runtime's."""
    wave = speech(2, 8000)

    def run(device: str, bfloat16: bool) -> np.ndarray:
        extender = _extender(None, device, bfloat16)
        if use == "stream":
            stream = extender.stream(8000)
            return np.concatenate([stream(block) for block in np.split(wave, 10)])
        return extender(wave, 8000, denoise=use == "denoise")

    return _compare_outputs(run, device)


def inference(name: str, device: str) -> str:
    """Save a config's untrained model, and compare what it makes once it is loaded again."""
    training = small_training(name)
    with tempfile.TemporaryDirectory() as folder:
        files = ModelFiles(vars(training.args), Path(folder) / "model.pth")
        torch.save(training.model.state_dict(), Path(folder) / "model.pth")
        (Path(folder) / "config.yaml").write_text(yaml_no_alias_safe_dump(files.config))
        run = _INFERENCE[name.split("/")[0]]
        return run(files, device)


def _extend(files: ModelFiles, device: str) -> str:
    wave = speech(2, files.config["fs"])
    hiss = np.random.default_rng(0).normal(0, 1e-3, len(wave))

    def run(device: str, bfloat16: bool) -> np.ndarray:
        extender = _extender(files, device, bfloat16)
        return extender(wave + hiss, extender.fs, cutoff=extender.engine.facts.cutoffs[0])

    return _compare_outputs(run, device)


def _vocode(files: ModelFiles, device: str) -> str:
    mel = Mel.from_config(files.config)
    frames = mel(speech(1, mel.fs))

    def run(device: str, bfloat16: bool) -> np.ndarray:
        vocoder = HiFTNetBfloat16 if bfloat16 else HiFTNet
        return vocoder(mel, str(files.weights), device)(frames)

    return _compare_outputs(run, device)


def _transduce(files: ModelFiles, device: str) -> str:
    frames = 60
    streams = random_streams(files.config, frames)

    def run(device: str) -> np.ndarray:
        synthesizer = SilentSpeechSynthesizer.from_pretrained(files, device, "griffin_lim")
        return synthesizer.transduce_prepared(lambda _: streams, frames).mel

    snr = _snr_db(run(device), run("cpu"))
    return _judged(f"error {snr:.0f} dB below the mels", snr > _LEAST_SNR_DB)


_INFERENCE = {"bwe": _extend, "ssi": _transduce, "vocoder": _vocode}


def neighbours(device: str) -> str:
    """Compare the Lyapunov critic's nearest neighbours, in windows of three sizes."""
    wave = torch.tensor(speech(4, 16000))
    wave = wave + 1e-4 * torch.randn(len(wave), generator=torch.Generator().manual_seed(0))
    differing = {}
    searches = {"plain": search_on_device}
    if device.startswith("cuda"):
        from espnet_cisbwe.chaos.neighbours_triton import search_with_triton

        searches["Triton"] = search_with_triton
    for label, search in searches.items():
        shares = []
        for window in (64, 250, 1024):
            vectors = wave.unfold(0, window, window).unfold(1, 4, 1)
            found = search(vectors.to(device), 8).cpu()
            shares.append(float((found != nearest_neighbours(vectors, 8)).float().mean()))
        differing[label] = max(shares)
    line = ", ".join(f"{label} search differs in {share:.3%}" for label, share in differing.items())
    return _judged(line, max(differing.values()) < 1e-3)
