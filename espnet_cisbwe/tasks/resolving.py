"""Writes into a training config the arguments that the user left out.

ESPnet saves that config beside the weights, so the model can be rebuilt as it was trained
even after a default has changed. The functions here change `config` in place, and never
replace a value that is already there: the first source to supply a value decides it.
"""

import argparse
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.config import Config
from espnet_cisbwe.registry import Registry, default_arguments


def resumed_config_file(args: argparse.Namespace) -> Path | None:
    """Return the saved config of the training that `args` continues, or None for a new one."""
    if not (args.resume and args.output_dir):
        return None
    saved = Path(args.output_dir) / "config.yaml"
    if saved.exists() and saved.with_name("checkpoint.pth").exists():
        return saved
    return None


def fill_section(config: Config, key: str, values: Mapping[str, Any]) -> None:
    """Add to the section `key` those of `values` that it lacks."""
    given = config.get(key) or {}
    if not isinstance(given, Mapping):
        raise InputError(f"{key} is {given!r}; write it as {{name: value, ...}}")
    config[key] = {**values, **given}


def fill_defaults(config: Config, key: str, factory: Callable[..., Any]) -> None:
    """Complete the section `key`, which holds the keyword arguments of `factory`."""
    fill_section(config, key, default_arguments(factory))


def fill_choice(config: Config, key: str, registry: Registry) -> None:
    """Complete `key_conf` for the class that `key` names, if it names one.

    The class's first argument, such as a generator's sampling rate, is not part of its conf.
    """
    if config.get(key):
        defaults = default_arguments(registry.find(config[key]), positional=1)
        fill_section(config, f"{key}_conf", defaults)


def inherit(config: Config, earlier: Config, names: Iterable[str]) -> None:
    """Complete each `name_conf` from an earlier model's, unless `name` is now another class."""
    for name in names:
        if config.get(name) == earlier.get(name):
            fill_section(config, f"{name}_conf", earlier.get(f"{name}_conf") or {})
