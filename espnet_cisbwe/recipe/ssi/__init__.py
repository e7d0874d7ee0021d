"""The stages of the silent speech recipes."""

from espnet_cisbwe.recipe.packing import Pack
from espnet_cisbwe.recipe.ssi.data import SSIDump, SSIFilter
from espnet_cisbwe.recipe.ssi.evaluation import SSIInfer, SSIScore
from espnet_cisbwe.recipe.ssi.training import SSIStatistics, SSITrain

STAGES = (SSIDump, SSIFilter, SSIStatistics, SSITrain, SSIInfer, SSIScore, Pack)
