"""Naming a silent speech dump after the settings that shape its files."""

from dataclasses import asdict
from typing import Any

from espnet_cisbwe.io.config import Config
from espnet_cisbwe.recipe.fingerprints import fingerprint
from espnet_cisbwe.recipe.format1 import dataclass_repr
from espnet_cisbwe.ssi.emg import filter_design
from espnet_cisbwe.ssi.streams import Preparation

_NAME_DIGITS = 8

# The classes of settings as format 1 had them, by section of the config, with their defaults.
_FORMAT1_SETTINGS: dict[str, tuple[str, dict[str, Any]]] = {
    "mel": ("Mel", {"fs": 22050, "n_fft": 1024, "hop": 256, "n_mels": 80, "fmin": 0, "fmax": 8000}),
    "emg": ("EmgPreparation", {"fs": 2048, "channels": 8, "mains": 50, "high_pass": 2.0}),
    "video": ("VideoPreparation", {"crop": "face", "fps": 25, "size": 96}),
}
# The design of the EMG filters in format 1, which releases up to 0.2.0 wrote.
_FORMAT1_FILTER = {
    "harmonics": 7,
    "notch_quality": 30,
    "high_pass_order": 3,
    "hum_seconds": 0.5,
    "samples_per_frame": 8,
}
# Dumps of releases up to 0.3.0 have `face` in their names, and hold the crops of `face_box`.
_CROPS_IN_NAMES = {"face_box": "face", "face": "aligned face"}


def dump_name(preparation: Preparation, checks_unused_video: bool) -> str:
    """Return a name that changes with every setting that shapes the dump, and with no other.

    Defaults count as if they were written out, and 50 is the same as 50.0.
    """
    settings = {"mel": asdict(preparation.mel), "checks_unused_video": checks_unused_video}
    if "emg" in preparation.streams:
        mains = {"mains": preparation.emg.mains or None}
        settings["emg"] = asdict(preparation.emg) | mains | filter_design()
    if "video" in preparation.streams:
        settings["video"] = _with_crop_as_named(asdict(preparation.video))
    return f"ssi_{fingerprint(_with_floats(settings))[:_NAME_DIGITS]}"


def format1_dump_name(config: Config, preparation: Preparation) -> str | None:
    """Return the name that format 1 gave this config's dump.

    The result is None if such a dump would not hold what the config means today.
    """
    if "emg" in preparation.streams and filter_design() != _FORMAT1_FILTER:
        return None
    described = []
    for section, (class_name, defaults) in _FORMAT1_SETTINGS.items():
        values = defaults | (config.get(f"{section}_conf") or {})
        today = asdict(getattr(preparation, section))
        if section == "video" and "video" in preparation.streams:
            today = _with_crop_as_named(today)
            if values["crop"] == "face_box":
                values = _with_crop_as_named(values)
        if any(today.get(key) != value for key, value in values.items()):
            return None
        described.append(f"{section!r}: {dataclass_repr(class_name, values)}")
    described.append(f"'streams': {list(preparation.streams)!r}")
    text = "{" + ", ".join(described) + "}"
    return f"ssi_{fingerprint(text)[:_NAME_DIGITS]}"


def _with_crop_as_named(video: Config) -> Config:
    """Return video settings with the word by which a dump's name knows their crop."""
    return video | {"crop": _CROPS_IN_NAMES.get(str(video["crop"]), video["crop"])}


def _with_floats(value: Any) -> Any:
    """Return nested settings with every whole number as a float."""
    if isinstance(value, dict):
        return {key: _with_floats(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_with_floats(item) for item in value]
    return float(value) if type(value) is int else value
