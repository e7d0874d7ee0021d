"""Stage 8 of silent speech."""

from espnet_cisbwe.io.config import Config
from espnet_cisbwe.io.model_files import ModelFiles
from espnet_cisbwe.recipe.packing import Pack
from espnet_cisbwe.ssi.words.tuning import with_saved_weights


class SSIPack(Pack):
    """Packs a model with the weights that stage 6 chose for its search."""

    def config_of(self, model: ModelFiles) -> Config:
        return with_saved_weights(model)
