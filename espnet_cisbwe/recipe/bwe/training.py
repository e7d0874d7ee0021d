"""Stages 4 and 5 of bandwidth extension."""

from pathlib import Path

import numpy as np

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.audio import AUDIO_SUFFIXES
from espnet_cisbwe.io.files import find_files
from espnet_cisbwe.io.model_files import find_model
from espnet_cisbwe.recipe.bwe.data import BWEDump, BWEFilter, full_config
from espnet_cisbwe.recipe.launching import Launcher
from espnet_cisbwe.recipe.records import in_set
from espnet_cisbwe.recipe.statistics import Statistics
from espnet_cisbwe.recipe.training import Train
from espnet_cisbwe.wording import counted


class BWEStatistics(Statistics[None]):
    """Summarises each set. Stage 2 measured all that training needs, so no audio is read."""

    def perform(self, launcher: Launcher) -> None:
        fs = self.run.stage(BWEDump).fs
        for name in self.run.sets:
            records = in_set(self.run.stage(BWEFilter).result, name)
            self.write_shapes(name, {record.id: record.samples for record in records})
            speakers = {record.speaker for record in records}
            minutes = sum(record.samples for record in records) / fs / 60
            bandwidth = np.median([record.bandwidth for record in records])
            print(
                f"{name}: {counted(len(records), 'utterance')}, "
                f"{counted(len(speakers), 'speaker')}, "
                f"{minutes:.1f} min, median bandwidth {bandwidth:.0f} Hz"
            )


class BWETrain(Train):
    """Trains on the dumped audio, and on noise if the config mixes any in."""

    def check(self) -> None:
        super().check()
        name = self.run.config.get("init_model")
        if not name:
            return
        start = find_model(name).config
        config = full_config(self.run)
        for key in ("fs", "generator"):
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
        if self._noise_folder:
            files += find_files(self._noise_folder, AUDIO_SUFFIXES)
        return files

    def extra_arguments(self) -> dict[str, object]:
        return {"noise_dir": self._noise_folder} if self._noise_folder else {}

    @property
    def _noise_folder(self) -> Path | None:
        """The folder of noise recordings, or None if the config mixes in no noise."""
        config = full_config(self.run)
        return Path(config["noise_dir"]).absolute() if config.get("noise_snrs") else None
