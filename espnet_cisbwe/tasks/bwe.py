"""Bandwidth extension as an ESPnet task."""

import argparse
import logging

import torch
from espnet2.tasks.abs_task import optim_classes
from espnet2.train.collate_fn import CommonCollateFn
from espnet2.utils.nested_dict_action import NestedDictAction
from espnet2.utils.types import str_or_none

from espnet_cisbwe.bwe.data.examples import DEFAULTS, EXAMPLE_NAMES, Augmentation, BWEPreprocessor
from espnet_cisbwe.bwe.data.scenes import SceneOdds
from espnet_cisbwe.bwe.degradation import DEGRADATIONS
from espnet_cisbwe.bwe.espnet_model import BWEModel
from espnet_cisbwe.bwe.generators import GENERATORS
from espnet_cisbwe.bwe.listener_model import ListenerModel
from espnet_cisbwe.bwe.losses import ReconstructionLoss
from espnet_cisbwe.critics import CRITICS
from espnet_cisbwe.critics.adversary import Adversary, CriticEntry
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.config import Config, parse_yaml
from espnet_cisbwe.io.migrations import without_retired_losses
from espnet_cisbwe.io.model_files import ModelFiles, find_model
from espnet_cisbwe.layers.muon import Muon
from espnet_cisbwe.registry import call_with_conf, default_arguments
from espnet_cisbwe.tasks.common import Task, class_choices
from espnet_cisbwe.tasks.resolving import fill_choice, fill_defaults, fill_section
from espnet_cisbwe.tasks.trainer import GuardedGANTrainer

_OPTIMISERS = {**optim_classes, "muon": Muon}


def _named_critics(config: Config) -> dict[str, Config]:
    """Return the entries of `critics` by name. `Adversary` reports any that are malformed."""
    entries = [entry for entry in config.get("critics") or [] if isinstance(entry, dict)]
    return {str(entry["name"]): entry for entry in entries if "name" in entry}


def _continue_critics(adversary: Adversary, start: ModelFiles) -> None:
    """Load each critic that the starting model holds at the same size. The others start anew.

    An untrained critic would pull a trained generator off course until it had caught up.
    """
    for name, critic in adversary.critics.items():
        stored = start.state_dict(f"adversary.critics.{name}.")
        stored_shapes = {key: tensor.shape for key, tensor in stored.items()}
        shapes = {key: tensor.shape for key, tensor in critic.state_dict().items()}
        if stored_shapes == shapes:
            critic.load_state_dict(stored)
        else:
            logging.info(f"The critic {name} starts untrained: {start.weights} has none like it.")


def _build_optimiser(config: Config, key: str, part: torch.nn.Module) -> torch.optim.Optimizer:
    name = config[key]
    if name not in _OPTIMISERS:
        raise InputError(f"unknown {key} {name!r}; choose from {', '.join(_OPTIMISERS)}")
    conf_key = f"{key}_conf"
    return call_with_conf(_OPTIMISERS[name], conf_key, part.parameters(), **config[conf_key])


class BWETask(Task):
    """Trains a generator against its critics, or the listener of an adaptive generator.

    Example:
        BWETask.main(cmd=["--config", "conf/bwe/mini.yaml", "--output_dir", "exp/a", ...])
    """

    name = "bwe"
    network_parts = ("generator",)
    num_optimizers = 2
    trainer = GuardedGANTrainer
    class_choices_list = (
        class_choices(GENERATORS, "cisbwe"),
        class_choices(DEGRADATIONS, "fixed_rate"),
        class_choices(DEGRADATIONS, None, "eval_degradation"),
    )

    @classmethod
    def add_task_arguments(cls, parser: argparse.ArgumentParser) -> None:
        def as_yaml(text: str) -> object:
            return parse_yaml(text, repr(text))

        add = parser.add_argument_group("Bandwidth extension").add_argument
        add("--fs", type=int, help="Sampling rate of the output")
        add("--segment_size", type=int, help="Samples in a training crop")
        add("--valid_segment_size", type=int, help="Samples in a validation crop")
        add("--critics", type=as_yaml, default=[], help="A list of {name, weight, conf}")
        add("--losses", action=NestedDictAction, default={}, help="The weight of each loss")
        add("--model_conf", action=NestedDictAction, default={}, help="Arguments of BWEModel")
        add("--augmentation_conf", action=NestedDictAction, default={}, help="speed, equaliser_db")
        add("--noise_snrs", type=as_yaml, default=[], help="Mix in noise at these SNRs, in dB")
        add("--noise_dir", type=str_or_none, help="A folder of noise recordings")
        add("--room_dir", type=str_or_none, help="A folder of rooms' impulse responses")
        add("--scene_conf", action=NestedDictAction, default={}, help="Odds of noise, codecs, ...")
        add("--init_model", type=str_or_none, help="Start the generator from this model")
        for action in parser._actions:
            if action.dest in ("optim", "optim2"):
                action.choices = list(_OPTIMISERS)
        parser.set_defaults(
            **DEFAULTS,
            batch_type="unsorted",
            best_model_criterion=[("valid", "lsd", "min")],
            early_stopping_criterion=("valid", "lsd", "min"),
            unused_parameters=True,
        )

    @classmethod
    def build_collate_fn(cls, args: argparse.Namespace, train: bool) -> CommonCollateFn:
        return CommonCollateFn(not_sequence=EXAMPLE_NAMES)

    @classmethod
    def build_preprocess_fn(cls, args: argparse.Namespace, train: bool) -> BWEPreprocessor:
        return BWEPreprocessor(vars(args), train)

    @classmethod
    def required_data_names(cls, train: bool = True, inference: bool = False) -> tuple[str, ...]:
        return ("speech",)

    @classmethod
    def optional_data_names(cls, train: bool = True, inference: bool = False) -> tuple[str, ...]:
        return ("bandwidth", "rms")

    @classmethod
    def fill_in_defaults(cls, config: Config) -> None:
        fill_choice(config, "generator", GENERATORS)
        fill_choice(config, "degradation", DEGRADATIONS)
        fill_choice(config, "eval_degradation", DEGRADATIONS)
        for name, critic in _named_critics(config).items():
            critic.update(default_arguments(CriticEntry) | critic)
            fill_defaults(critic, "conf", CRITICS.find(name))
        fill_defaults(config, "augmentation_conf", Augmentation)
        fill_defaults(config, "model_conf", BWEModel)
        if config.get("scene_conf"):
            fill_defaults(config, "scene_conf", SceneOdds)

    @classmethod
    def inherit_from_resumed(cls, config: Config, resumed: Config) -> None:
        super().inherit_from_resumed(config, resumed)
        current_losses = without_retired_losses(config["losses"])
        for name in config["losses"].keys() - current_losses.keys():
            logging.warning(f"The loss {name} has been retired; training goes on without it.")
        config["losses"] = current_losses

        earlier = _named_critics(resumed)
        for name, critic in _named_critics(config).items():
            if name in earlier:
                fill_section(critic, "conf", earlier[name]["conf"])
                critic.update(earlier[name] | critic)

    @classmethod
    def build_model(cls, args: argparse.Namespace) -> BWEModel | ListenerModel:
        if args.generator is None and args.init_model:
            args.generator = find_model(args.init_model).config.get("generator")
        start = cls.resolve_arguments(args)
        generator = GENERATORS.build(args.generator, args.generator_conf, args.fs)
        if start:
            start.load_into(generator, "generator.")
        if isinstance(args.losses, dict) and set(args.losses) & set(ListenerModel.LOSSES):
            return ListenerModel(generator, args.losses)
        loss = ReconstructionLoss(args.losses, generator, args.fs)
        adversary = Adversary(args.critics or [])
        if start:
            _continue_critics(adversary, start)
        parts = (args.fs, generator, loss, adversary)
        return call_with_conf(BWEModel, "model_conf", *parts, **args.model_conf)

    @classmethod
    def build_optimizers(
        cls, args: argparse.Namespace, model: BWEModel | ListenerModel
    ) -> list[torch.optim.Optimizer]:
        """Return the generator's optimiser, and then the critics'."""
        return [
            _build_optimiser(vars(args), "optim", model.generator),
            _build_optimiser(vars(args), "optim2", model.adversary),
        ]
