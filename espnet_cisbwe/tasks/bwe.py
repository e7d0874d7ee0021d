"""Bandwidth extension as an ESPnet task."""

import argparse
import logging

from espnet2.train.collate_fn import CommonCollateFn
from espnet2.utils.nested_dict_action import NestedDictAction
from espnet2.utils.types import float_or_none, str_or_none

from espnet_cisbwe.bwe.data.examples import DEFAULTS, EXAMPLE_NAMES, BWEPreprocessor
from espnet_cisbwe.bwe.data.scenes import SceneOdds
from espnet_cisbwe.bwe.degradation import DEGRADATIONS
from espnet_cisbwe.bwe.espnet_model import BWEModel
from espnet_cisbwe.bwe.generators import GENERATORS
from espnet_cisbwe.bwe.listener_model import ListenerModel
from espnet_cisbwe.bwe.losses import ReconstructionLoss
from espnet_cisbwe.dsp.augmentation import Augmentation
from espnet_cisbwe.io.config import Config
from espnet_cisbwe.io.migrations import without_retired_losses
from espnet_cisbwe.io.model_files import find_model
from espnet_cisbwe.registry import call_with_conf
from espnet_cisbwe.tasks.common import class_choices
from espnet_cisbwe.tasks.gan import GANTask, as_yaml, build_adversary
from espnet_cisbwe.tasks.resolving import fill_choice, fill_defaults


class BWETask(GANTask):
    """Trains a generator against its critics, or the listener of an adaptive generator.

    Example:
        BWETask.main(cmd=["--config", "conf/bwe/mini.yaml", "--output_dir", "exp/a", ...])
    """

    name = "bwe"
    class_choices_list = (
        class_choices(GENERATORS, "cisbwe"),
        class_choices(DEGRADATIONS, "fixed_rate"),
        class_choices(DEGRADATIONS, None, "eval_degradation"),
    )

    @classmethod
    def add_task_arguments(cls, parser: argparse.ArgumentParser) -> None:
        super().add_task_arguments(parser)
        add = parser.add_argument_group("Bandwidth extension").add_argument
        add("--fs", type=int, help="Sampling rate of the output")
        add("--segment_size", type=int, help="Samples in a training crop")
        add("--valid_segment_size", type=int, help="Samples in a validation crop")
        add("--trim_silence_db", type=float_or_none, help="Skip ends this far under the peak")
        add("--noise_snrs", type=as_yaml, default=[], help="Mix in noise at these SNRs, in dB")
        add("--noise_dir", type=str_or_none, help="A folder of noise recordings")
        add("--room_dir", type=str_or_none, help="A folder of rooms' impulse responses")
        add("--scene_conf", action=NestedDictAction, default={}, help="Odds of noise, codecs, ...")
        parser.set_defaults(
            **DEFAULTS,
            best_model_criterion=[("valid", "lsd", "min")],
            early_stopping_criterion=("valid", "lsd", "min"),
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
        super().fill_in_defaults(config)
        fill_choice(config, "generator", GENERATORS)
        fill_choice(config, "degradation", DEGRADATIONS)
        fill_choice(config, "eval_degradation", DEGRADATIONS)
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
        adversary = build_adversary(args.critics, start)
        parts = (args.fs, generator, loss, adversary)
        return call_with_conf(BWEModel, "model_conf", *parts, **args.model_conf)
