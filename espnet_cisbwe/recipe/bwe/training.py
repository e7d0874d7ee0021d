"""Stage 5 of bandwidth extension."""

from pathlib import Path

from espnet_cisbwe.bwe.data.examples import build_scene, folders_in_use
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.audio import AUDIO_SUFFIXES
from espnet_cisbwe.io.files import find_files
from espnet_cisbwe.io.model_files import find_model
from espnet_cisbwe.recipe.bwe.data import BWEFilter, full_config
from espnet_cisbwe.recipe.training import Train


class BWETrain(Train):
    """Trains on the dumped audio, and on any noise and rooms that the config mixes in."""

    def check(self) -> None:
        super().check()
        config = full_config(self.run)
        # Building the scene checks its settings, its folders and its codecs.
        build_scene(config, train=True)
        name = config.get("init_model")
        if not name:
            return
        start = find_model(name).config
        keys = ["generator"] if config.get("generator") else []
        # The weights of the adaptive generator serve at any rate.
        if start["generator"] != "cisbwe_adaptive":
            keys.append("fs")
        for key in keys:
            if start[key] != config.get(key):
                raise InputError(
                    f"{name} has {key}: {start[key]}, unlike {self.run.config_path}; "
                    "pass the --train_config that it was trained with"
                )

    def tables(self, set_name: str) -> dict[str, Path]:
        folder = self.run.stage(BWEFilter).folder / set_name
        return {
            "speech": folder / "wav.scp",
            "bandwidth": folder / "utt2bandwidth",
            "rms": folder / "utt2rms",
        }

    def outside_files(self) -> list[Path]:
        files = super().outside_files()
        for folder in self._folders.values():
            files += find_files(folder, AUDIO_SUFFIXES)
        return files

    def extra_arguments(self) -> dict[str, Path]:
        return self._folders

    @property
    def _folders(self) -> dict[str, Path]:
        """The folders of noise and of rooms that the config uses, by their keys."""
        config = full_config(self.run)
        return {key: Path(config[key]).absolute() for key in folders_in_use(config) if config[key]}
