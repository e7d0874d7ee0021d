"""Bandwidth extension as an ESPnet task."""

import argparse

import torch
from espnet2.tasks.abs_task import optim_classes
from espnet2.train.collate_fn import CommonCollateFn
from espnet2.utils.nested_dict_action import NestedDictAction
from espnet2.utils.types import str_or_none

from espnet_cisbwe.bwe.adversary import Adversary
from espnet_cisbwe.bwe.critics import CRITICS
from espnet_cisbwe.bwe.degradation import DEGRADATIONS
from espnet_cisbwe.bwe.espnet_model import BWEModel
from espnet_cisbwe.bwe.examples import DEFAULTS, Augmentation, BWEPreprocessor
from espnet_cisbwe.bwe.generators import GENERATORS
from espnet_cisbwe.bwe.losses import ReconstructionLoss
from espnet_cisbwe.io.config import Config, parse_yaml
from espnet_cisbwe.registry import call_with_conf
from espnet_cisbwe.tasks.common import Task, class_choices
from espnet_cisbwe.tasks.resolving import fill_choice, fill_defaults, fill_section
from espnet_cisbwe.tasks.trainer import GuardedGANTrainer


def _named_critics(config: Config) -> dict[str, Config]:
    """Return the entries of `critics` by name. `Adversary` reports any that are malformed."""
    entries = [entry for entry in config.get("critics") or [] if isinstance(entry, dict)]
    return {str(entry["name"]): entry for entry in entries if "name" in entry}


class BWETask(Task):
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
        add("--init_model", type=str_or_none, help="Start the generator from this model")
        parser.set_defaults(
            **DEFAULTS,
            batch_type="unsorted",
            best_model_criterion=[("valid", "lsd", "min")],
            early_stopping_criterion=("valid", "lsd", "min"),
            unused_parameters=True,
        )

    @classmethod
    def build_collate_fn(cls, args: argparse.Namespace, train: bool) -> CommonCollateFn:
        return CommonCollateFn(not_sequence=["speech", "narrow", "cutoff", "bandwidth", "rms"])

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
            critic.setdefault("weight", 1.0)
            fill_defaults(critic, "conf", CRITICS.find(name))
        fill_defaults(config, "augmentation_conf", Augmentation)
        fill_defaults(config, "model_conf", BWEModel)

    @classmethod
    def inherit_from_resumed(cls, config: Config, resumed: Config) -> None:
        super().inherit_from_resumed(config, resumed)
        earlier = _named_critics(resumed)
        for name, critic in _named_critics(config).items():
            if name in earlier:
                critic.setdefault("weight", earlier[name]["weight"])
                fill_section(critic, "conf", earlier[name]["conf"])

    @classmethod
    def build_model(cls, args: argparse.Namespace) -> BWEModel:
        start = cls.resolve_arguments(args)
        generator = GENERATORS.build(args.generator, args.generator_conf, args.fs)
        if start:
            start.load_into(generator, "generator.")
        loss = ReconstructionLoss(args.losses, generator, args.fs)
        parts = (args.fs, generator, loss, Adversary(args.critics or []))
        return call_with_conf(BWEModel, "model_conf", *parts, **args.model_conf)

    @classmethod
    def build_optimizers(
        cls, args: argparse.Namespace, model: BWEModel
    ) -> list[torch.optim.Optimizer]:
        return [
            call_with_conf(optim_classes[name], key, part.parameters(), **conf)
            for part, name, key, conf in (
                (model.generator, args.optim, "optim_conf", args.optim_conf),
                (model.adversary, args.optim2, "optim2_conf", args.optim2_conf),
            )
        ]
