"""Stage 5 of the vocoder recipes."""

from pathlib import Path

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.recipe.filtering import Filter
from espnet_cisbwe.recipe.training import Train
from espnet_cisbwe.vocoder.hiftnet_files import find_vocoder


class VocoderTrain(Train):
    """Trains on the dumped recordings, whose mels are computed as they are needed."""

    def check(self) -> None:
        super().check()
        name = self.run.config.get("init_model")
        generator = self.run.config["generator"]
        if not (name or generator):
            raise InputError(f"{self.run.config_path} names no generator; pass --init_model")
        if name and generator:
            trained = find_vocoder(name).config["generator"]
            if generator != trained:
                raise InputError(
                    f"{name} has generator: {trained}, unlike {self.run.config_path}; "
                    "pass --train_config conf/vocoder/finetune.yaml"
                )

    def tables(self, set_name: str) -> dict[str, Path]:
        return {"speech": self.run.stage(Filter).folder / set_name / "speech.scp"}
