"""The base of the tasks that train a generator against critics."""

import argparse
import logging
from typing import Any

import torch
from espnet2.tasks.abs_task import optim_classes
from espnet2.utils.nested_dict_action import NestedDictAction
from espnet2.utils.types import str_or_none

from espnet_cisbwe.critics import CRITICS
from espnet_cisbwe.critics.adversary import Adversary, CriticEntry
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.config import Config, parse_yaml
from espnet_cisbwe.io.model_files import ModelFiles, tensors_under
from espnet_cisbwe.registry import call_with_conf, default_arguments
from espnet_cisbwe.tasks.common import Task
from espnet_cisbwe.tasks.resolving import fill_defaults, fill_section
from espnet_cisbwe.tasks.trainer import GuardedGANTrainer


def as_yaml(text: str) -> object:
    """Read an option whose value is written in YAML, such as a list."""
    return parse_yaml(text, repr(text))


def _named_critics(config: Config) -> dict[str, Config]:
    """Return the entries of `critics` by name. `Adversary` reports any that are malformed."""
    entries = [entry for entry in config.get("critics") or [] if isinstance(entry, dict)]
    return {str(entry["name"]): entry for entry in entries if "name" in entry}


def _continue_critics(adversary: Adversary, start: ModelFiles) -> None:
    """Load each critic that the starting model holds at the same size. The others start anew.

    An untrained critic would pull a trained generator off course until it had caught up.
    """
    all_stored = start.state_dict("adversary.critics.")
    for name, critic in adversary.critics.items():
        stored = tensors_under(f"{name}.", all_stored)
        stored_shapes = {key: tensor.shape for key, tensor in stored.items()}
        shapes = {key: tensor.shape for key, tensor in critic.state_dict().items()}
        if stored_shapes == shapes:
            critic.load_state_dict(stored)
        else:
            logging.info(f"The critic {name} starts untrained: {start.weights} has none like it.")


def build_adversary(critics: list[Config] | None, start: ModelFiles | None) -> Adversary:
    """Build a config's `critics`, with the weights of those that the starting model has."""
    adversary = Adversary(critics or [])
    if start:
        _continue_critics(adversary, start)
    return adversary


def _build_optimiser(config: Config, key: str, part: torch.nn.Module) -> torch.optim.Optimizer:
    name = config[key]
    if name not in optim_classes:
        raise InputError(f"unknown {key} {name!r}; choose from {', '.join(optim_classes)}")
    conf_key = f"{key}_conf"
    return call_with_conf(optim_classes[name], conf_key, part.parameters(), **config[conf_key])


class GANTask(Task):
    """A task whose model has a `generator` and an `adversary`, with an optimiser for each."""

    network_parts: tuple[str, ...] = ("generator",)
    num_optimizers = 2
    trainer = GuardedGANTrainer

    @classmethod
    def add_task_arguments(cls, parser: argparse.ArgumentParser) -> None:
        add = parser.add_argument_group("Adversarial training").add_argument
        add("--critics", type=as_yaml, default=[], help="A list of {name, weight, conf}")
        add("--losses", action=NestedDictAction, default={}, help="The weight of each loss")
        add("--model_conf", action=NestedDictAction, default={}, help="Arguments of the model")
        add("--augmentation_conf", action=NestedDictAction, default={}, help="speed, equaliser_db")
        add("--init_model", type=str_or_none, help="Start the generator from this model")
        parser.set_defaults(batch_type="unsorted", unused_parameters=True)

    @classmethod
    def fill_in_defaults(cls, config: Config) -> None:
        for name, critic in _named_critics(config).items():
            critic.update(default_arguments(CriticEntry) | critic)
            fill_defaults(critic, "conf", CRITICS.find(name))

    @classmethod
    def inherit_from_resumed(cls, config: Config, resumed: Config) -> None:
        super().inherit_from_resumed(config, resumed)
        earlier = _named_critics(resumed)
        for name, critic in _named_critics(config).items():
            if name in earlier:
                fill_section(critic, "conf", earlier[name]["conf"])
                critic.update(earlier[name] | critic)

    @classmethod
    def build_optimizers(cls, args: argparse.Namespace, model: Any) -> list[torch.optim.Optimizer]:
        """Return the generator's optimiser, and then the critics'."""
        return [
            _build_optimiser(vars(args), "optim", model.generator),
            _build_optimiser(vars(args), "optim2", model.adversary),
        ]
