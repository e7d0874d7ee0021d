"""The options that choose how bandwidth extension is tested."""

import argparse
import math

from espnet_cisbwe.bwe.data.examples import degradation_key
from espnet_cisbwe.bwe.degradation import RESAMPLERS
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.inference.extender import PRECISIONS
from espnet_cisbwe.io.config import Config
from espnet_cisbwe.recipe.bwe.data import full_config
from espnet_cisbwe.recipe.run import Run

CONDITION_OPTIONS = ("input_fs", "resampler", "snr", "precision")
_NO_NOISE = "none"


def _snr(text: str) -> float | str:
    if text.lower() == _NO_NOISE:
        return _NO_NOISE
    try:
        decibels = float(text)
    except ValueError:
        decibels = math.nan
    if not math.isfinite(decibels):
        raise argparse.ArgumentTypeError(f"expected one number in dB, or none, not {text!r}")
    return int(decibels) if decibels.is_integer() else decibels


def add_condition_options(parser: argparse.ArgumentParser) -> None:
    """Add the options in `CONDITION_OPTIONS`."""
    add = parser.add_argument_group("test condition (default: the config's)").add_argument
    add("--input_fs", type=int, help="make the inputs by resampling to this rate and back")
    add("--resampler", choices=RESAMPLERS, help="make them with this resampler")
    add("--snr", type=_snr, help="mix in noise from NOISE at this SNR in dB, or `none`")
    add("--precision", choices=PRECISIONS, help="run the model in this, whatever it trained in")


def config_for_testing(run: Run) -> Config:
    """Return the config from which the test inputs are made, with the options applied to it."""
    config = full_config(run)
    changes = dict(run.condition)
    changes.pop("precision", None)
    if "snr" in changes:
        snr = changes.pop("snr")
        config["noise_snrs"] = [] if snr == _NO_NOISE else [snr]
    if not changes:
        return config

    key = degradation_key(config, train=False)
    if config.get(key, "fixed_rate") == "fixed_rate":
        changes = (config.get(f"{key}_conf") or {}) | changes
    if "input_fs" not in changes:
        raise InputError(f"--resampler needs --input_fs, as {run.config_path} tests at no one rate")
    return config | {"eval_degradation": "fixed_rate", "eval_degradation_conf": changes}
