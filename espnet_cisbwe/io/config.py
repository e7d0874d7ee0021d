"""YAML configs: reading them, inheriting from a `base`, and overriding their keys."""

import ast
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.files import read_text, write_text

Config = dict[str, Any]

# ESPnet's options take any of these words for "no value", in any case.
_NO_VALUE = ("none", "null", "nil")
# ESPnet's options that hold a list, even when they are given one word or none.
_LIST_KEYS = (
    "init_param",
    "freeze_param",
    "fold_length",
    "chunk_excluded_key_prefixes",
    "best_model_criterion",
)


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, where YAML would let the last one win."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.YAMLError(f"line {key.start_mark.line + 1} repeats {key.value}")
                seen.add(key.value)
        return super().construct_mapping(node, deep)


class _Dumper(yaml.SafeDumper):
    """Writes what `_Loader` reads back unchanged."""


# YAML 1.1 takes 2e-4 for text, because it has no decimal point. People mean a number.
for _dialect in (_Loader, _Dumper):
    _dialect.add_implicit_resolver(
        "tag:yaml.org,2002:float", re.compile(r"^[-+]?[\d.]+[eE][-+]?\d+$"), list("-+.0123456789")
    )


def parse_yaml(text: str, source: object) -> Any:
    """Return the value that `text` spells. `source` names the text in an error message."""
    try:
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, ValueError) as error:
        reason = " ".join(str(error).split())
        raise InputError(f"{source} is not valid YAML: {reason}") from None


def parse_config(text: str, source: object) -> Config:
    """Return the mapping that `text` spells. `source` names the text in an error message."""
    config = parse_yaml(text, source)
    if not isinstance(config, dict):
        raise InputError(f"{source} is no config: expected lines of the form `key: value`")
    return config


def read_config(path: Path) -> Config:
    """Read a config, and fill in what it inherits from the file that its `base` names.

    A key replaces the base's key. The exception is `x_conf`, which adds to the base's `x_conf`
    unless `x` itself has changed.
    """
    return _read_with_bases(path, heirs=())


def write_config(path: Path, config: Config) -> None:
    """Write a config that `read_config` reads back unchanged."""
    write_text(path, yaml.dump(config, Dumper=_Dumper, sort_keys=False))


def stretched_schedules(config: Config) -> Config:
    """Return the sections to replace, so that every cosine schedule lasts until `max_epoch`.

    A shorter cosine would take the learning rate down to zero and then up again, and training
    would end on a high rate. The result is empty if no schedule is too short.
    """
    epochs = config.get("max_epoch")
    sections = {}
    for key in ("scheduler", "scheduler2"):
        section = config.get(f"{key}_conf")
        if str(config.get(key)).lower() == "cosineannealinglr" and isinstance(section, dict):
            length = section.get("T_max")
            if isinstance(epochs, int) and isinstance(length, int | float) and length < epochs:
                sections[f"{key}_conf"] = section | {"T_max": epochs}
    return sections


def _read_with_bases(path: Path, heirs: tuple[Path, ...]) -> Config:
    if not path.is_file():
        raise InputError(f"the config {path} does not exist")
    if path.resolve() in heirs:
        raise InputError(f"{path} is its own base")
    config = parse_config(read_text(path), path)
    if "base" not in config:
        return config
    base_path = path.parent / str(config.pop("base"))
    merged = _read_with_bases(base_path, (*heirs, path.resolve()))
    for key, value in config.items():
        if value != merged.get(key):
            merged.pop(f"{key}_conf", None)
    for key, value in config.items():
        if str(key).endswith("_conf") and isinstance(value, dict):
            merged[key] = (merged.get(key) or {}) | value
        else:
            merged[key] = value
    return merged


def group_overrides(words: Sequence[str]) -> dict[str, list[str]]:
    """Return the values that follow each `--key` in `words`, by the key."""
    groups: dict[str, list[str]] = {}
    values = None
    for word in words:
        if word.startswith("--"):
            key, equals, attached = word.removeprefix("--").partition("=")
            values = groups.setdefault(key.replace("-", "_"), [])
            if equals:
                values.append(attached)
        elif values is None:
            raise InputError(f"--train_args: {word!r} follows no option")
        else:
            values.append(word)
    return groups


def with_overrides(config: Config, words: Sequence[str]) -> Config:
    """Return `config` with overrides applied, which are written as for ESPnet's command line.

    Args:
        config: The config to start from. It is not changed.
        words: Overrides such as `--max_epoch 2`, `--scheduler none`, `--optim_conf lr=2e-4`
            and `--losses overshoot.2000=50`.
    """
    config = dict(config)
    for key, values in group_overrides(words).items():
        if key in _LIST_KEYS:
            config[key] = [_parse_list_item(key, value) for value in values]
        elif not values:
            raise InputError(f"--train_args: --{key} needs a value")
        elif _is_section(key, config.get(key), values):
            for value in values:
                config[key] = override_section(config.get(key), value, key)
        elif key.endswith("_criterion") or (key == "keep_nbest_models" and len(values) > 1):
            config[key] = [_parse_value(value, key) for value in values]
        else:
            config[key] = _parse_value(values[-1], key)
    return config


def override_section(section: Any, override: str, key: str) -> Config | None:
    """Return a section of a config, such as `optim_conf`, with one override applied.

    Args:
        section: The section so far. It is not changed.
        override: `name=value`, `outer.inner=value`, a mapping in braces, or `none`.
        key: The section's name, for error messages.
    """
    source = f"--{key}"
    if override.lower() in _NO_VALUE:
        return None
    if "=" in override and not override.lstrip().startswith("{"):
        dotted_name, _, text = override.partition("=")
        # Names may be numbers, as the frequencies in a loss's weights are.
        names = [int(name) if name.isdecimal() else name for name in dotted_name.split(".")]
        value = parse_yaml(text, source) if text.strip() else text
        return _with_nested_value(section, names, value)
    try:
        # ESPnet also takes Python's spelling, in which None is not text.
        mapping = ast.literal_eval(override)
    except (ValueError, SyntaxError, TypeError):
        mapping = parse_yaml(override, source)
    if not isinstance(mapping, dict):
        raise InputError(f"{source} takes name=value or a mapping in braces, not {override!r}")
    return section | mapping if isinstance(section, dict) else mapping


def _is_section(key: str, current: Any, values: Sequence[str]) -> bool:
    """Tell whether `key` holds a mapping, which the config need not have yet."""
    if key.endswith("_conf") or isinstance(current, dict):
        return True
    return current is None and re.match(r"[\w.]+=[^/]*$", values[0]) is not None


def _with_nested_value(section: Any, names: Sequence[str | int], value: Any) -> dict:
    """Return a copy of `section` in which the path `names` leads to `value`."""
    changed = dict(section) if isinstance(section, dict) else {}
    name, *inner_names = names
    if inner_names:
        value = _with_nested_value(changed.get(name), inner_names, value)
    changed[name] = value
    return changed


def _parse_value(text: str, key: str) -> Any:
    return None if text.lower() in _NO_VALUE else parse_yaml(text, f"--{key}")


def _parse_list_item(key: str, text: str) -> Any:
    if key == "best_model_criterion":
        # ESPnet writes each criterion as `valid,loss,min`, perhaps in brackets and quotes.
        return [part.strip(" '\"") for part in text.strip("()").split(",")]
    return int(text) if text.isdecimal() and key == "fold_length" else text
