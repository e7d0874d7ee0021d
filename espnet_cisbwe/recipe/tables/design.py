"""Reading a table's file, which lists its experiments. docs/reproducing.md describes the file."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.config import Config, read_config
from espnet_cisbwe.registry import call_with_conf

# The name of the only condition of a setting that lists none.
PLAIN_CONDITION = "scores"


@dataclass(frozen=True)
class Cell:
    """One training, scored under one condition.

    Attributes:
        options: The options of run.sh that the file gives it, by their names.
    """

    model: str
    setting: str
    seed: int
    condition: str
    options: Config

    @property
    def tag(self) -> str:
        """The name of its experiment."""
        return f"{self.model}_{self.setting}_seed{self.seed}"

    def words(self, more_train_args: str = "") -> list[str]:
        """Return the options of run.sh that train and score it."""
        train_args = f"{self.options.get('train_args', '')} --seed {self.seed} {more_train_args}"
        options = self.options | {
            "train_args": train_args.strip(),
            "tag": self.tag,
            "inference_tag": self.condition,
        }
        return [word for name, value in options.items() for word in (f"--{name}", str(value))]


@dataclass(frozen=True)
class Design:
    """The content of a table's file. Each model is trained for each setting and seed.

    Attributes:
        recipe: The recipe that is used unless the command names another.
        options: The options of run.sh for every experiment.
        models: The options of each row. `against` names the row that it is compared with.
        settings: The options of each kind of training. Its `conditions` are those of each test.
    """

    title: str
    recipe: str
    models: dict[str, Config]
    settings: dict[str, Config]
    options: Config = field(default_factory=dict)
    seeds: list[int] = field(default_factory=lambda: [1])

    def rival(self, model: str) -> str | None:
        """Return the model that `model` is compared with, which by default is the first."""
        rival = self.models[model].get("against", next(iter(self.models)))
        return None if rival == model else rival

    def conditions(self, setting: str) -> dict[str, Config]:
        """Return the options of each test of a setting, by its name."""
        return self.settings[setting].get("conditions") or {PLAIN_CONDITION: {}}

    def cells(self) -> Iterator[Cell]:
        """Yield the cells so that every model has its first seed before any has its second."""
        for seed, setting, model in product(self.seeds, self.settings, self.models):
            for condition, tested in self.conditions(setting).items():
                options = _merged(self.options, self.models[model], self.settings[setting], tested)
                yield Cell(model, setting, seed, condition, options)


def _merged(*layers: Config) -> Config:
    """Join options so that a later value wins, except that `train_args` add up."""
    options: Config = {}
    for layer in layers:
        for name, value in layer.items():
            if name == "train_args" and name in options:
                options[name] = f"{options[name]} {value}"
            elif name not in ("against", "conditions"):
                options[name] = value
    return options


def read_design(path: Path) -> Design:
    """Read a table's file, or raise `InputError` to say what is wrong with it."""
    design = call_with_conf(Design, str(path), **{str(k): v for k, v in read_config(path).items()})
    _check_options(design.options, f"{path}: options")
    _check_entries(design.models, f"{path}: models", own_key="against")
    _check_entries(design.settings, f"{path}: settings", own_key="conditions")
    for setting in design.settings:
        _check_entries(design.conditions(setting), f"{path}: the conditions of {setting}")
    for model in design.models:
        if design.rival(model) not in (None, *design.models):
            raise InputError(f"{path}: {model} is against {design.rival(model)}, which is no model")
    seeds = design.seeds
    whole = isinstance(seeds, list) and all(type(seed) is int for seed in seeds)
    if not (whole and seeds and len(set(seeds)) == len(seeds)):
        raise InputError(f"{path}: seeds is {seeds!r}; give different numbers, as [1, 2, 3]")
    return design


def _check_entries(entries: Any, where: str, own_key: str | None = None) -> None:
    if not (entries and isinstance(entries, Mapping)):
        raise InputError(f"{where} must have lines of the form `name: {{option: value}}`")
    for name, options in entries.items():
        if not (isinstance(name, str) and re.fullmatch(r"\w[\w.+-]*", name)):
            raise InputError(f"{where}: {name!r} cannot name a folder; use a word, such as 4k")
        _check_options(options, f"{where}: {name}", own_key)


def _check_options(options: Any, where: str, own_key: str | None = None) -> None:
    if not isinstance(options, Mapping):
        raise InputError(f"{where} is {options!r}; write it as {{option: value}}, or as {{}}")
    for name, value in options.items():
        if name in ("tag", "inference_tag", "expdir", "recipe"):
            raise InputError(f"{where} cannot set {name}, as the table must find the scores")
        if name != own_key and not isinstance(value, str | int | float):
            raise InputError(f"{where}: write {name} as on the command line, not as {value!r}")
