"""Brings the config of a saved model up to the current format.

Format 1, of releases 0.1.0 and 0.2.0, saved only the arguments that the user had written.
Format 2 saves every argument, so that a later change of a default cannot alter a model.
Format 3 began with release 0.4.0, in which `crop: face` took on a new meaning.

The tables below record what the omitted arguments were in format 1. They are history:
do not edit them when a constructor changes. If a constructor gains an argument, add here
the value that gives the old behaviour.
"""

import copy

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.config import Config

FORMAT_VERSION = 3

_GENERATORS_1: dict[str, Config] = {
    "cisbwe": {
        "width": 512,
        "blocks": 2,
        "heads": 8,
        "span": 100,
        "dropout": 0.1,
        "n_fft": 1024,
        "hop": 80,
        "window": 320,
    },
    "cisbwe_compact": {
        "hop": 512,
        "bands": 80,
        "width": 96,
        "blocks": 2,
        "heads": 2,
        "span": 32,
        "future": 5,
        "dropout": 0.0,
        "formants": False,
    },
    "ap_bwe": {"width": 512, "blocks": 8, "n_fft": 1024, "hop": 80, "window": 320},
}
_DEGRADATIONS_1: dict[str, Config] = {
    "random_channel": {"common_rates": [], "common": 0.5, "telephone": 0.1, "gentle": 0.0},
}
_CRITICS_1: dict[str, Config] = {
    "mrld": {
        "windows": [64, 128, 256, 512, 1024],
        "dimension": 4,
        "delay": 1,
        "horizon": 4,
        "theiler": 8,
        "batch_norm": True,
    },
    "msdfa": {
        "scales": [100, 200, 300, 500, 600],
        "map_size": 10,
        "relative": True,
        "batch_norm": True,
    },
    "mrad": {"sizes": [512, 1024, 2048], "channels": 64, "exponent": 1.0},
    "mrpd": {"sizes": [512, 1024, 2048], "channels": 64},
    "mpd": {"periods": [2, 3, 5, 7, 11], "max_channels": 1024},
}
_CRITIC_ENTRY_1: Config = {"weight": 1.0, "matching": 1.0, "samples": None}
# These losses no longer exist. They have no weights, so a model is whole without them.
_RETIRED_LOSSES = ("contrast", "formants", "stripes", "bins")
_BWE_SECTIONS_1: dict[str, Config] = {
    "model_conf": {"critic_samples": None, "bfloat16": False, "level_critics": False},
    "augmentation_conf": {"speed": 0.0, "equaliser_db": 0.0},
}

_DUAL_STREAM_2: Config = {"initial_deviation": None, "norm_eps": 1e-5}
_GENERATORS_2: dict[str, Config] = {
    "cisbwe": _DUAL_STREAM_2 | {"block": "conformernext", "lattice": True},
    "cisbwe_adaptive": {"bass": False},
    "ap_bwe": _DUAL_STREAM_2,
}
_DEGRADATIONS_2: dict[str, Config] = {"fixed_rate": {"resampler": "soxr"}}
_CRITICS_2: dict[str, Config] = {"mpd": {"last_kernel": 2, "match_first_layer": True}}

_ENCODERS_1: dict[str, Config] = {
    "emg_transformer": {
        "width": 768,
        "layers": 6,
        "heads": 8,
        "hidden": 3072,
        "reach": 99,
        "dropout": 0.2,
    },
    "emg_branchformer": {
        "width": 768,
        "block_widths": [768, 768, 768],
        "block_kernel": 3,
        "spectrum_size": None,
        "layers": 6,
        "heads": 8,
        "hidden": 3072,
        "kernel": 31,
        "dropout": 0.1,
    },
    "emg_convolutional": {
        "width": 128,
        "block_widths": [32, 48, 64, 96],
        "filters": 96,
        "layers": 4,
        "kernel": 15,
        "dropout": 0.2,
    },
    "lip_branchformer": {"tailored": False, "dropout": 0.1},
    "small_lip_branchformer": {
        "width": 128,
        "channels": [16, 32, 64],
        "layers": 3,
        "heads": 2,
        "hidden": 384,
        "kernel": 15,
        "dropout": 0.1,
    },
}
_STREAMS_1: dict[str, Config] = {
    "emg": {"fs": 2048, "channels": 8, "mains": 50, "high_pass": 2.0},
    "video": {"crop": "face", "fps": 25, "size": 96},
}
_SSI_SECTIONS_1: dict[str, Config] = {
    "mel_conf": {"fs": 22050, "n_fft": 1024, "hop": 256, "n_mels": 80, "fmin": 0, "fmax": 8000},
    "model_conf": {
        "phone_weight": 2.5,
        "ctc_weight": 2.5,
        "stream_dropout": 0.0,
        "bfloat16": False,
    },
    "augmentation_conf": {
        "mask_seconds": 0.0,
        "speed": 0.0,
        "emg_gain_db": 0.0,
        "emg_mixing": 0.0,
        "flip": False,
    },
}

_FRONTEND_1: Config = {"fs": 8000, "output_fs": 16000, "cutoff": None, "freeze": True}
# The model that release 0.2.0 bundled, and the values of `model` that meant it.
_BUNDLED_NAMES_1 = (None, "bundled", "cisbwe-48k")
_BUNDLED_1: Config = {
    "task": "bwe",
    "format_version": 1,
    "fs": 48000,
    "generator": "cisbwe_compact",
    "generator_conf": {"dropout": 0.05, "formants": True},
}


def migrate(config: Config, source: object) -> Config:
    """Return a copy of a saved model's config in the current format.

    Args:
        config: The config as it was stored, in any format up to the current one.
        source: Where it came from, for error messages.
    """
    version = config.get("format_version", 1)
    if "task" not in config or not isinstance(version, int):
        raise InputError(f"the config of {source} was not written by espnet_cisbwe's training")
    if version > FORMAT_VERSION:
        raise InputError(f"{source} is in a newer format; upgrade espnet_cisbwe")

    config = copy.deepcopy(config)
    if version < 2 and config["task"] == "bwe":
        _bwe_from_format_1(config)
    if version < 2 and config["task"] == "ssi":
        _ssi_from_format_1(config)
    if version < 3 and config["task"] == "bwe":
        _bwe_from_format_2(config)
    if version < 3 and config["task"] == "ssi":
        _ssi_from_format_2(config)
    config["format_version"] = FORMAT_VERSION
    return config


def frontend_from_format_1(conf: Config) -> Config:
    """Complete the `frontend_conf` of an ESPnet ASR model. One of format 2 is unchanged."""
    extender = _BUNDLED_1 if conf.get("model") in _BUNDLED_NAMES_1 else None
    return {**_FRONTEND_1, "extender": copy.deepcopy(extender), **conf}


def tts_critic_from_format_1(name: str, conf: Config | None) -> Config:
    """Complete a chaos critic's arguments in an ESPnet TTS model. Format 2's are unchanged."""
    return {**copy.deepcopy(_CRITICS_1[name]), "batch_norm": False, **(conf or {})}


def without_retired_losses(losses: Config) -> Config:
    """Return a bandwidth extension config's `losses`, less those that no longer exist."""
    return {name: weight for name, weight in losses.items() if name not in _RETIRED_LOSSES}


def _bwe_from_format_1(config: Config) -> None:
    _fill_choice(config, "generator", _GENERATORS_1)
    _fill_choice(config, "degradation", _DEGRADATIONS_1)
    _fill_choice(config, "eval_degradation", _DEGRADATIONS_1)
    for critic in config.get("critics") or []:
        critic.update(_CRITIC_ENTRY_1 | critic)
        _fill(critic, "conf", _CRITICS_1.get(critic["name"].lower(), {}))
    for key, defaults in _BWE_SECTIONS_1.items():
        _fill(config, key, defaults)
    if config.get("losses"):
        config["losses"] = without_retired_losses(config["losses"])


def _bwe_from_format_2(config: Config) -> None:
    _fill_choice(config, "generator", _GENERATORS_2)
    _fill_choice(config, "degradation", _DEGRADATIONS_2)
    _fill_choice(config, "eval_degradation", _DEGRADATIONS_2)
    for critic in config.get("critics") or []:
        _fill(critic, "conf", _CRITICS_2.get(critic["name"].lower(), {}))


def _ssi_from_format_1(config: Config) -> None:
    for stream, defaults in _STREAMS_1.items():
        _fill_choice(config, f"{stream}_encoder", _ENCODERS_1)
        # An empty section with no encoder means that the stream is not used, so it stays empty.
        if config.get(f"{stream}_conf") or config.get(f"{stream}_encoder"):
            _fill(config, f"{stream}_conf", defaults)
    for key, defaults in _SSI_SECTIONS_1.items():
        _fill(config, key, defaults)


def _ssi_from_format_2(config: Config) -> None:
    _fill(config, "label_conf", {"units": "ctc", "states": 1})
    config.setdefault("words", None)
    config.setdefault("guided_mel", False)
    video = config.get("video_conf") or {}
    if video.get("crop") == "face":
        video["crop"] = "face_box"


def _fill_choice(config: Config, key: str, defaults_by_name: dict[str, Config]) -> None:
    """Complete `key_conf` for the class that `key` names. Other packages' classes are left."""
    name = str(config.get(key)).lower()
    if name in defaults_by_name:
        _fill(config, f"{key}_conf", defaults_by_name[name])


def _fill(config: Config, key: str, defaults: Config) -> None:
    config[key] = copy.deepcopy(defaults) | (config.get(key) or {})
