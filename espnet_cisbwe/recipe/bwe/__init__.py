"""The stages of the bandwidth extension recipes."""

import argparse

from espnet_cisbwe.recipe.audio import AudioStatistics
from espnet_cisbwe.recipe.bwe.conditions import CONDITION_OPTIONS, add_condition_options
from espnet_cisbwe.recipe.bwe.data import BWEDump, BWEFilter
from espnet_cisbwe.recipe.bwe.evaluation import BWEInfer, BWEScoring
from espnet_cisbwe.recipe.bwe.training import BWETrain
from espnet_cisbwe.recipe.options import boolean
from espnet_cisbwe.recipe.packing import Pack
from espnet_cisbwe.recipe.recogniser_check import RecogniserCheck
from espnet_cisbwe.recipe.task import RecipeTask


def _add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument_group("bandwidth extension").add_argument(
        "--measure_bandwidth",
        type=boolean,
        default=False,
        help="measure each recording's bandwidth, instead of trusting its sampling rate",
    )
    add_condition_options(parser)


TASK = RecipeTask(
    name="bwe",
    title="bandwidth extension",
    stages=(
        BWEDump,
        BWEFilter,
        AudioStatistics,
        RecogniserCheck,
        BWETrain,
        BWEInfer,
        BWEScoring,
        Pack,
    ),
    add_options=_add_options,
    trainer="espnet_cisbwe.bin.bwe_train",
    espnet_task="espnet_cisbwe.tasks.bwe:BWETask",
    path_keys=("noise_dir", "room_dir"),
    training_only_lists=("critics",),
    training_only_weights=("adversary.critics",),
    condition_options=CONDITION_OPTIONS,
)
