"""YAML configs, in which `base: other.yaml` inherits from a file beside them."""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.files import read_text

Config = dict[str, Any]


class _Loader(yaml.SafeLoader):
    """Reads 2e-4 as the number that people mean by it, and refuses a repeated key."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.YAMLError(f"line {key.start_mark.line + 1} repeats {key.value}")
                seen.add(key.value)
        return super().construct_mapping(node, deep)


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?[\d.]+[eE][-+]?\d+$"), list("-+.0123456789")
)


def parse_yaml(text: str, source: object) -> Any:
    try:
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{source} is not valid YAML: {' '.join(str(error).split())}") from None


def parse_config(text: str, source: object) -> Config:
    config = parse_yaml(text, source)
    if not isinstance(config, dict):
        raise InputError(f"{source} is no config: expected lines of the form `key: value`")
    return config


def read_config(path: Path, _heirs: tuple[Path, ...] = ()) -> Config:
    """The config with its bases filled in.

    A key replaces the base's, but `x_conf` adds to the base's unless `x` has changed.
    """
    if not path.is_file():
        raise InputError(f"the config {path} does not exist")
    if path.resolve() in _heirs:
        raise InputError(f"{path} is its own base")
    config = parse_config(read_text(path), path)
    if "base" not in config:
        return config
    base = read_config(path.parent / str(config.pop("base")), (*_heirs, path.resolve()))
    for key, value in config.items():
        if value != base.get(key):
            base.pop(f"{key}_conf", None)
    for key, value in config.items():
        extends = str(key).endswith("_conf") and isinstance(value, dict)
        base[key] = {**(base.get(key) or {}), **value} if extends else value
    return base


def with_overrides(config: Config, words: Sequence[str]) -> Config:
    """Apply `--key value` and `--key_conf name=value`, as ESPnet's parser will later."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for option in {word.split("=")[0] for word in words if word.startswith("--")}:
        parser.add_argument(option, action="extend", nargs="*")
    parsed, stray = parser.parse_known_args(words)
    if stray:
        raise InputError(f"--train_args: {stray[0]!r} follows no option")
    config = dict(config)
    for key, values in sorted(vars(parsed).items()):
        for value in values:
            name, equals, setting = value.partition("=")
            nested = key.endswith("_conf") or isinstance(config.get(key), dict)
            found = parse_yaml(setting if nested and equals else value, f"--{key}")
            found = {name: found} if nested and equals else found
            config[key] = (
                {**(config.get(key) or {}), **found}
                if nested and isinstance(found, dict)
                else found
            )
    return config
