"""Translates the files that AP-BWE's authors released into those of a model of ours.

A released model is a generator file, such as `g_8kto16k`, with a config.json beside it.
"""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.config import Config
from espnet_cisbwe.io.files import read_json
from espnet_cisbwe.io.migrations import FORMAT_VERSION

if TYPE_CHECKING:
    from torch import Tensor

# The authors' name for each argument of `APBWE`.
_GENERATOR_KEYS = {
    "width": "ConvNeXt_channels",
    "blocks": "ConvNeXt_layers",
    "n_fft": "n_fft",
    "hop": "hop_size",
    "window": "win_size",
}
# Their code fixes this, so their config does not give it.
_NORM_EPS = 1e-6
# Patterns for the parts of their tensors' names, each with ours, in the order of replacement.
_RENAMES = {
    r"^conv_pre_(mag|pha)": r"\1_in.conv",
    r"^norm_pre_(mag|pha)": r"\1_in.norm",
    r"^convnext_(mag|pha)": r"\1_blocks",
    r"^norm_post_(mag|pha)": r"\1_out.0",
    r"^linear_post_(mag|pha)(_r)?\.": r"\1_out.1.",
    r"^mag_": "magnitude_",
    r"^pha_": "phase_",
    r"dwconv": "depthwise",
    r"(?<=\d\.)norm": "pointwise.0",
    r"pwconv1": "pointwise.1",
    r"pwconv2": "pointwise.3",
    r"gamma": "scale",
}
# They have a layer for each part of the phase, and we have one for both.
_REAL_HEAD = "linear_post_pha_r"
_IMAGINARY_HEAD = "linear_post_pha_i"


def find_generator(path: Path) -> Path | None:
    """Return the generator that a file or folder of the authors' stands for, or else None."""
    folder = path if path.is_dir() else path.parent
    if (folder / "config.yaml").exists() or not (folder / "config.json").exists():
        return None
    if not path.is_dir():
        return path
    generators = sorted(folder.glob("g_*"))
    if len(generators) > 1:
        raise InputError(f"{folder} holds several generators; name one, as {generators[-1]}")
    return generators[0] if generators else None


def translate_config(generator: Path) -> Config:
    """Turn the config.json beside a generator into a config of the bandwidth extension task."""
    path = generator.with_name("config.json")
    published = read_json(path)
    try:
        generator_conf = {ours: published[theirs] for ours, theirs in _GENERATOR_KEYS.items()}
        fs = published["hr_sampling_rate"]
        input_fs = published["lr_sampling_rate"]
    except (KeyError, TypeError) as error:
        raise InputError(f"{path} is not AP-BWE's config ({error!r})") from None
    return {
        "task": "bwe",
        "format_version": FORMAT_VERSION,
        "fs": fs,
        "degradation": "fixed_rate",
        "degradation_conf": {"input_fs": input_fs, "resampler": "torchaudio"},
        "generator": "ap_bwe",
        "generator_conf": generator_conf | {"norm_eps": _NORM_EPS},
    }


def translate_tensors(stored: dict, source: Path) -> "dict[str, Tensor]":
    """Turn what a generator file holds into the tensors of a model whose generator is `APBWE`."""
    import torch

    theirs = dict(stored.get("generator", {}))
    try:
        for kind in "weight", "bias":
            parts = [theirs[f"{_REAL_HEAD}.{kind}"], theirs.pop(f"{_IMAGINARY_HEAD}.{kind}")]
            theirs[f"{_REAL_HEAD}.{kind}"] = torch.cat(parts)
    except KeyError:
        raise InputError(f"{source} is not an AP-BWE generator; those are named g_*") from None
    state = {}
    for name, tensor in theirs.items():
        for pattern, replacement in _RENAMES.items():
            name = re.sub(pattern, replacement, name)
        state[f"generator.{name}"] = tensor
    return state
