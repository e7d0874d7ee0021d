"""The stages of the bandwidth extension recipes."""

from espnet_cisbwe.recipe.bwe.data import BWEDump, BWEFilter, BWEStatistics, BWETrain
from espnet_cisbwe.recipe.bwe.evaluation import BWEInfer, BWEScore
from espnet_cisbwe.recipe.packing import Pack

STAGES = (BWEDump, BWEFilter, BWEStatistics, BWETrain, BWEInfer, BWEScore, Pack)
