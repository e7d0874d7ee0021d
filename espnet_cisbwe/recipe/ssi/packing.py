"""Stage 8 of silent speech."""

from pathlib import Path

from espnet_cisbwe.io.config import Config
from espnet_cisbwe.io.model_files import OWN_VOCODER, ModelFiles
from espnet_cisbwe.recipe.packing import Pack, write_for_inference
from espnet_cisbwe.recipe.task import find_task
from espnet_cisbwe.ssi.words.tuning import with_saved_weights


class SSIPack(Pack):
    """Packs a model with the weights that stage 6 chose for its search, and its own vocoder."""

    def config_of(self, model: ModelFiles) -> Config:
        return with_saved_weights(model)

    def add_files(self, model: ModelFiles) -> list[str]:
        vocoder = model.own_vocoder()
        if vocoder is None:
            return []
        folder = Path(OWN_VOCODER)
        write_for_inference(vocoder, find_task("vocoder"), folder)
        return sorted(map(str, folder.iterdir()))
