"""The stages of the bandwidth extension recipes."""

import argparse

from espnet_cisbwe.recipe.audio import AudioStatistics
from espnet_cisbwe.recipe.bwe.conditions import CONDITION_OPTIONS, add_condition_options
from espnet_cisbwe.recipe.bwe.data import BWEDump, BWEFilter
from espnet_cisbwe.recipe.bwe.evaluation import BWEInfer, BWEScoring
from espnet_cisbwe.recipe.bwe.packing import BWEPack
from espnet_cisbwe.recipe.bwe.training import BWETrain
from espnet_cisbwe.recipe.options import boolean
from espnet_cisbwe.recipe.recogniser_check import RecogniserCheck
from espnet_cisbwe.recipe.task import RecipeTask


def _add_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("bandwidth extension")
    group.add_argument(
        "--measure_bandwidth",
        type=boolean,
        default=False,
        help="measure each recording's bandwidth, instead of trusting its sampling rate",
    )
    group.add_argument(
        "--pack_graph",
        type=boolean,
        default=True,
        help="in stage 8, also pack the model as an ONNX graph, which runs without torch",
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
        BWEPack,
    ),
    add_options=_add_options,
    trainer="espnet_cisbwe.bin.bwe_train",
    espnet_task="espnet_cisbwe.tasks.bwe:BWETask",
    path_keys=("noise_dir", "room_dir"),
    training_only_lists=("critics",),
    training_only_weights=("adversary.critics",),
    condition_options=CONDITION_OPTIONS,
)
