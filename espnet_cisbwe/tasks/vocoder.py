"""Vocoding as an ESPnet task."""

import argparse

from espnet2.train.collate_fn import CommonCollateFn
from espnet2.utils.nested_dict_action import NestedDictAction

from espnet_cisbwe.dsp.augmentation import Augmentation
from espnet_cisbwe.io.config import Config
from espnet_cisbwe.io.model_files import ModelFiles
from espnet_cisbwe.registry import call_with_conf
from espnet_cisbwe.tasks.common import class_choices
from espnet_cisbwe.tasks.gan import GANTask, build_adversary
from espnet_cisbwe.tasks.resolving import fill_choice, fill_defaults
from espnet_cisbwe.vocoder.espnet_model import VocoderModel
from espnet_cisbwe.vocoder.examples import DEFAULTS, EXAMPLE_NAMES, VocoderPreprocessor
from espnet_cisbwe.vocoder.hiftnet_files import find_vocoder
from espnet_cisbwe.vocoder.losses import SpectralLoss
from espnet_cisbwe.vocoder.mel import Mel
from espnet_cisbwe.vocoder.networks import NETWORKS
from espnet_cisbwe.vocoder.perturbation import Perturbation
from espnet_cisbwe.vocoder.training_mel import training_mel


class VocoderTask(GANTask):
    """Trains a HiFTNet against its critics.

    The data `speech` names files of `write_recording`. The optional data `mel` names a `.npy`
    file for each, whose mels are then used in place of the recording's own.

    Example:
        VocoderTask.main(cmd=["--config", "conf/vocoder/mini.yaml", "--output_dir", "exp/a", ...])
    """

    name = "vocoder"
    network_parts = ("generator", "mel")
    class_choices_list = (class_choices(NETWORKS, "hiftnet", "generator"),)

    @classmethod
    def add_task_arguments(cls, parser: argparse.ArgumentParser) -> None:
        super().add_task_arguments(parser)
        add = parser.add_argument_group("Vocoder").add_argument
        add("--mel_conf", action=NestedDictAction, default={}, help="fs, n_fft, hop, n_mels, ...")
        add("--segment_frames", type=int, help="Mel frames in a training crop")
        add("--valid_segment_frames", type=int, help="Mel frames in a validation crop")
        add("--gain_db", type=float, help="Make each crop louder or softer by up to this")
        add("--perturbation_conf", action=NestedDictAction, default={}, help="Blur of the mels")
        parser.set_defaults(
            **DEFAULTS,
            # Critics improve the sound while they worsen every loss, so the newest weights count.
            best_model_criterion=[("valid", "steps", "max")],
            early_stopping_criterion=("valid", "reconstruction", "min"),
        )

    @classmethod
    def build_collate_fn(cls, args: argparse.Namespace, train: bool) -> CommonCollateFn:
        return CommonCollateFn(not_sequence=EXAMPLE_NAMES)

    @classmethod
    def build_preprocess_fn(cls, args: argparse.Namespace, train: bool) -> VocoderPreprocessor:
        return VocoderPreprocessor(vars(args), train)

    @classmethod
    def required_data_names(cls, train: bool = True, inference: bool = False) -> tuple[str, ...]:
        return ("speech",)

    @classmethod
    def optional_data_names(cls, train: bool = True, inference: bool = False) -> tuple[str, ...]:
        return ("mel",)

    @classmethod
    def find_start(cls, name: str) -> ModelFiles:
        return find_vocoder(name)

    @classmethod
    def fill_in_defaults(cls, config: Config) -> None:
        super().fill_in_defaults(config)
        fill_choice(config, "generator", NETWORKS)
        fill_defaults(config, "mel_conf", Mel)
        fill_defaults(config, "augmentation_conf", Augmentation)
        fill_defaults(config, "perturbation_conf", Perturbation)
        fill_defaults(config, "model_conf", VocoderModel)

    @classmethod
    def build_model(cls, args: argparse.Namespace) -> VocoderModel:
        if args.generator is None and args.init_model:
            args.generator = find_vocoder(args.init_model).config["generator"]
        start = cls.resolve_arguments(args)
        mel = training_mel(vars(args))
        generator = NETWORKS.build(args.generator, args.generator_conf, mel)
        if start:
            start.load_into(generator, "generator.")
        parts = (generator, SpectralLoss(args.losses, mel), build_adversary(args.critics, start))
        return call_with_conf(VocoderModel, "model_conf", *parts, **args.model_conf)
