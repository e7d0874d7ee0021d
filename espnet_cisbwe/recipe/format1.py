"""Reading the dumps and the stamps of format 1, which releases 0.1.0 and 0.2.0 wrote.

The fingerprints here repeat what those releases computed, and must never change.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from espnet_cisbwe.io.config import Config, group_overrides, parse_yaml
from espnet_cisbwe.io.files import file_state
from espnet_cisbwe.recipe.fingerprints import fingerprint


@dataclass(frozen=True)
class DumpInputs:
    """What a task put into the one fingerprint that covered a whole dump.

    Attributes:
        class_name: The name that its class of utterances had.
        fields: The fields that the class had, in order.
        settings: The options that shaped the files.
    """

    class_name: str
    fields: Sequence[str]
    settings: object

    def fingerprint(
        self, listed: Mapping[str, Sequence[Any]], sources: Callable[[Any], Sequence[str]]
    ) -> str:
        """Return the fingerprint of these sets of utterances, with their files as they are now."""
        described = []
        paths: list[str] = []
        for name, utterances in listed.items():
            for utterance in utterances:
                values = {field: getattr(utterance, field) for field in self.fields}
                described.append((name, dataclass_repr(self.class_name, values)))
                paths += filter(None, sources(utterance))
        states = [file_state(Path(path)) for path in dict.fromkeys(paths)]
        return fingerprint([[described, states], self.settings])


def dataclass_repr(class_name: str, values: Mapping[str, object]) -> str:
    """Return the `repr` of a dataclass with this name and these fields."""
    arguments = ", ".join(f"{field}={value!r}" for field, value in values.items())
    return f"{class_name}({arguments})"


def with_overrides(config: Config, words: Sequence[str]) -> Config:
    """Apply the words of `--train_args` to a config as format 1 did when it made a fingerprint.

    Unlike the trainer, it read `none` as text, did not split a dotted name into sections, and
    kept only an option's last value. Its experiments are recognised only by doing the same.
    """
    config = dict(config)
    for key, values in group_overrides(words).items():
        for text in values:
            is_section = key.endswith("_conf") or isinstance(config.get(key), dict)
            name, equals, setting = text.partition("=")
            if is_section and equals:
                value = {name: parse_yaml(setting, f"--{key}")}
            else:
                value = parse_yaml(text, f"--{key}")
            if is_section and isinstance(value, dict) and isinstance(config.get(key), dict):
                value = config[key] | value
            config[key] = value
    return config
