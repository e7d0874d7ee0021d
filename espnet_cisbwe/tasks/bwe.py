"""Bandwidth extension as an ESPnet task."""

import argparse

import torch
from espnet2.tasks.abs_task import optim_classes
from espnet2.train.collate_fn import CommonCollateFn
from espnet2.utils.nested_dict_action import NestedDictAction
from espnet2.utils.types import str_or_none

from espnet_cisbwe.bwe.adversary import Adversary
from espnet_cisbwe.bwe.degradation import DEGRADATIONS
from espnet_cisbwe.bwe.espnet_model import BWEModel
from espnet_cisbwe.bwe.examples import DEFAULTS, BWEPreprocessor
from espnet_cisbwe.bwe.generators import GENERATORS, Generator
from espnet_cisbwe.bwe.losses import ReconstructionLoss
from espnet_cisbwe.io.config import parse_yaml
from espnet_cisbwe.io.model_files import find_model
from espnet_cisbwe.registry import call_with_conf
from espnet_cisbwe.tasks.common import Task, class_choices
from espnet_cisbwe.tasks.trainer import GuardedGANTrainer


class BWETask(Task):
    name = "bwe"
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
    def build_model(cls, args: argparse.Namespace) -> BWEModel:
        generator = cls._build_generator(args)
        loss = ReconstructionLoss(args.losses, generator, args.fs)
        parts = (args.fs, generator, loss, Adversary(args.critics or []))
        return call_with_conf(BWEModel, "model_conf", *parts, **args.model_conf)

    @classmethod
    def _build_generator(cls, args: argparse.Namespace) -> Generator:
        if not args.init_model:
            return GENERATORS.build(args.generator, args.generator_conf, args.fs)
        start = find_model(args.init_model)
        start.require_task(cls.name)
        if start.config.get("generator") == args.generator:
            # Kept in `args`, which ESPnet then writes to config.yaml for inference.
            inherited = start.config.get("generator_conf") or {}
            args.generator_conf = inherited | (args.generator_conf or {})
        generator = GENERATORS.build(args.generator, args.generator_conf, args.fs)
        start.load_into(generator, "generator.")
        return generator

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
