"""The stages of the silent speech recipes."""

import argparse

from espnet_cisbwe.recipe.options import boolean
from espnet_cisbwe.recipe.recogniser_check import RecogniserCheck
from espnet_cisbwe.recipe.ssi.data import SSIDump, SSIFilter
from espnet_cisbwe.recipe.ssi.evaluation import SSIInfer
from espnet_cisbwe.recipe.ssi.finetuning import VocoderFinetune
from espnet_cisbwe.recipe.ssi.packing import SSIPack
from espnet_cisbwe.recipe.ssi.scoring import SSIScoring
from espnet_cisbwe.recipe.ssi.statistics import SSIStatistics
from espnet_cisbwe.recipe.ssi.training import SSITrain
from espnet_cisbwe.recipe.task import RecipeTask
from espnet_cisbwe.ssi.words.language import add_language_options


def _add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("silent speech").add_argument
    add("--vocoder", default="hiftnet", help="hiftnet, hiftnet_small (bundled) or griffin_lim")
    add("--vocoder_file", help="a trained vocoder, or HiFTNet's files (default: download them)")
    add("--finetune_vocoder", type=boolean, default=False, help="on the model's predictions")
    add("--vocoder_config", default="conf/vocoder/speaker.yaml", help="for that fine-tuning")
    add("--vocoder_args", default="", help='its overrides, such as "--max_epoch 2"')
    add("--corpus_language_model", help="what a recipe uses if --language_model is not given")
    add_language_options(parser)


TASK = RecipeTask(
    name="ssi",
    title="silent speech",
    stages=(
        SSIDump,
        SSIFilter,
        SSIStatistics,
        RecogniserCheck,
        SSITrain,
        VocoderFinetune,
        SSIInfer,
        SSIScoring,
        SSIPack,
    ),
    add_options=_add_options,
    trainer="espnet_cisbwe.bin.ssi_train",
    espnet_task="espnet_cisbwe.tasks.ssi:SSITask",
    path_keys=("statistics", "lip_checkpoint"),
    model_keys=("emg_encoder", "emg_conf", "video_encoder", "video_conf", "mel_conf"),
    # The baseline is the training set's mean, and the search is tuned on the validation set.
    scores_need_training_set=True,
)
