"""Silent speech as an ESPnet task."""

import argparse
import logging
from pathlib import Path

import torch
import yaml
from espnet2.train.collate_fn import CommonCollateFn
from espnet2.utils.nested_dict_action import NestedDictAction
from espnet2.utils.types import str2bool, str_or_none

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.config import Config
from espnet_cisbwe.io.files import read_json, write_text
from espnet_cisbwe.io.model_files import TRANSFER_REPORT
from espnet_cisbwe.registry import call_with_conf
from espnet_cisbwe.ssi.augmentation import Augmentation
from espnet_cisbwe.ssi.emg import EmgPreparation
from espnet_cisbwe.ssi.encoders import ENCODERS
from espnet_cisbwe.ssi.encoders.lips import LipBranchformer
from espnet_cisbwe.ssi.espnet_model import SSIModel
from espnet_cisbwe.ssi.examples import SSIPreprocessor
from espnet_cisbwe.ssi.guided_mel import GuidedMel
from espnet_cisbwe.ssi.mouth import VideoPreparation
from espnet_cisbwe.ssi.network import SilentSpeechNetwork
from espnet_cisbwe.ssi.phones import UNLABELLED
from espnet_cisbwe.ssi.streams import with_earlier_crop
from espnet_cisbwe.ssi.transfer import transfer
from espnet_cisbwe.ssi.words.labelling import LabelSettings
from espnet_cisbwe.tasks.common import Task, class_choices
from espnet_cisbwe.tasks.resolving import fill_choice, fill_defaults
from espnet_cisbwe.tasks.trainer import GuardedTrainer
from espnet_cisbwe.vocoder.mel import Mel


class SSITask(Task):
    """Trains a network to predict speech from EMG and lip video, with ESPnet's trainer.

    Stage 5 of a recipe runs it as `python -m espnet_cisbwe.bin.ssi_train`, whose `--help`
    lists the arguments. Its methods are those that ESPnet's `AbsTask` calls.

    Example:
        model, args = SSITask.build_model_from_file(model_file="exp/a/valid.loss.best.pth")
    """

    name = "ssi"
    network_parts = ("emg_encoder", "video_encoder", "guided_mel")
    starting_files = ("init_model", "lip_checkpoint", "statistics")
    num_optimizers = 1
    trainer = GuardedTrainer
    class_choices_list = (
        class_choices(ENCODERS, default=None, name="emg_encoder"),
        class_choices(ENCODERS, default=None, name="video_encoder"),
    )

    @classmethod
    def add_task_arguments(cls, parser: argparse.ArgumentParser) -> None:
        """Add this task's options, which are also the keys of its configs."""
        add = parser.add_argument_group("Silent speech").add_argument
        sections = {
            "emg_conf": "fs, channels, mains and high_pass of the raw EMG",
            "video_conf": "crop, fps and size of the mouth crops",
            "mel_conf": "The target spectrogram; HiFTNet's by default",
            "augmentation_conf": "Masking, speed, gain and flips in training",
            "label_conf": "units and states that label the frames; read by stage 4",
            "guided_mel_conf": "Arguments of GuidedMel",
            "model_conf": "Arguments of SSIModel",
        }
        for name, meaning in sections.items():
            add(f"--{name}", action=NestedDictAction, default={}, help=meaning)
        add("--video_alignment", default="after", help="Repeat frames before or after the encoder")
        add("--guided_mel", type=str2bool, default=False, help="Make the mels from the words")
        add("--lip_checkpoint", type=str_or_none, help="Start the lip encoder from these weights")
        add("--init_model", type=str_or_none, help="Start from the parts of this model that fit")
        add("--vocabulary_size", type=int, default=100, help="How many units a CTC head has")
        add("--statistics", type=str_or_none, help="The statistics.json of stage 4")
        add("--phones", nargs="*", default=[], help="Filled in from the statistics")
        add("--units", nargs="*", default=[], help="Filled in from the statistics")
        add("--words", type=yaml.safe_load, help="Filled in from the statistics")
        add("--search_weights", type=yaml.safe_load, help="Filled in when a model is packed")
        parser.set_defaults(best_model_criterion=[("valid", "loss", "min")], unused_parameters=True)

    @classmethod
    def build_collate_fn(cls, args: argparse.Namespace, train: bool) -> CommonCollateFn:
        """Return the function that pads examples into a batch."""
        return CommonCollateFn(int_pad_value=UNLABELLED, not_sequence=["silent", "frames"])

    @classmethod
    def build_preprocess_fn(cls, args: argparse.Namespace, train: bool) -> SSIPreprocessor:
        """Return the function that reads a take and, in training, augments it."""
        return SSIPreprocessor(vars(args), train)

    @classmethod
    def required_data_names(cls, train: bool = True, inference: bool = False) -> tuple[str, ...]:
        """Name the table that every set must have: the path of each take's file."""
        return ("take",)

    @classmethod
    def optional_data_names(cls, train: bool = True, inference: bool = False) -> tuple[str, ...]:
        """Name the tables that stage 4 may add: each take's frame labels, or its text units."""
        return ("labels", "units")

    @classmethod
    def inherit_from_resumed(cls, config: Config, resumed: Config) -> None:
        """Complete `config` from the training that it continues, whose mouth crops it keeps."""
        super().inherit_from_resumed(config, resumed)
        config.update(with_earlier_crop(config, resumed))

    @classmethod
    def fill_in_defaults(cls, config: Config) -> None:
        """Write the default of every constructor argument that `config` lacks into it."""
        for stream, preparation in (("emg", EmgPreparation), ("video", VideoPreparation)):
            fill_choice(config, f"{stream}_encoder", ENCODERS)
            # An empty section with no encoder means that the stream is not used.
            if config[f"{stream}_conf"] or config[f"{stream}_encoder"]:
                fill_defaults(config, f"{stream}_conf", preparation)
        fill_defaults(config, "mel_conf", Mel)
        fill_defaults(config, "augmentation_conf", Augmentation)
        fill_defaults(config, "label_conf", LabelSettings)
        fill_defaults(config, "model_conf", SSIModel)
        if config.get("guided_mel"):
            fill_defaults(config, "guided_mel_conf", GuidedMel)

    @classmethod
    def build_model(cls, args: argparse.Namespace) -> SSIModel:
        """Build the network with its losses, and complete `args`, which ESPnet then saves."""
        start = cls.resolve_arguments(args)
        statistics = read_json(Path(args.statistics)) if args.statistics else {}
        args.phones = statistics.get("phones", args.phones)
        args.units = statistics.get("units", args.units)
        args.words = statistics.get("words", args.words)

        network = SilentSpeechNetwork(vars(args))
        for name in ("emg_scale", "mel_mean", "mel_scale"):
            if name in statistics:
                network.get_buffer(name).copy_(torch.tensor(statistics[name]))
        # A starting model's own lip encoder takes the place of the published one.
        supplies_lips = start and start.config.get("video_encoder") == args.video_encoder
        if args.lip_checkpoint and not supplies_lips:
            _load_lip_encoder(network, Path(args.lip_checkpoint))
        if start:
            report = f"Starting from {start.weights}. {transfer(start, network, vars(args))}"
            logging.info(report)
            if args.output_dir:
                write_text(Path(args.output_dir) / TRANSFER_REPORT, f"{report}\n")
        return call_with_conf(SSIModel, "model_conf", network, **args.model_conf)


def _load_lip_encoder(network: SilentSpeechNetwork, checkpoint: Path) -> None:
    encoder = dict(network.encoders).get("video")
    if not isinstance(encoder, LipBranchformer):
        raise InputError("lip_checkpoint needs video_encoder: lip_branchformer")
    encoder.load_published(checkpoint)
