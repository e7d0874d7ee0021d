"""The stages of the silent speech recipes."""

import argparse

from espnet_cisbwe.recipe.packing import Pack
from espnet_cisbwe.recipe.ssi.data import SSIDump, SSIFilter
from espnet_cisbwe.recipe.ssi.evaluation import SSIInfer, SSIScoring
from espnet_cisbwe.recipe.ssi.training import SSIStatistics, SSITrain
from espnet_cisbwe.recipe.task import RecipeTask


def _add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("silent speech").add_argument
    add("--vocoder", default="hiftnet", help="hiftnet, or griffin_lim to work offline")
    add("--vocoder_file", help="HiFTNet's zip, folder or g_* file (default: download it)")


TASK = RecipeTask(
    name="ssi",
    title="silent speech",
    stages=(SSIDump, SSIFilter, SSIStatistics, SSITrain, SSIInfer, SSIScoring, Pack),
    add_options=_add_options,
    trainer="espnet_cisbwe.bin.ssi_train",
    espnet_task="espnet_cisbwe.tasks.ssi:SSITask",
    path_keys=("statistics", "lip_checkpoint"),
)
