"""Stage 5 of silent speech."""

from pathlib import Path

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.files import read_text
from espnet_cisbwe.io.model_files import TRANSFER_REPORT
from espnet_cisbwe.recipe.launching import Launcher
from espnet_cisbwe.recipe.ssi.data import SSIFilter
from espnet_cisbwe.recipe.ssi.statistics import SSIStatistics
from espnet_cisbwe.recipe.training import Train


class SSITrain(Train):
    """Trains on the dumped takes, with the statistics of stage 4."""

    def check(self) -> None:
        """Also refuse a missing `lip_checkpoint`, before any stage has spent time."""
        super().check()
        checkpoint = self.run.config.get("lip_checkpoint")
        if checkpoint and not Path(checkpoint).is_file():
            raise InputError(
                f"the lip_checkpoint {checkpoint} does not exist; download a visual-only model "
                'from zenodo.org/records/14645603 and pass --train_args "--lip_checkpoint FILE"'
            )

    def execute(self, launcher: Launcher) -> None:
        """Train, and then say which parts came from `--init_model`."""
        super().execute(launcher)
        report = self.folder / TRANSFER_REPORT
        if self.run.config.get("init_model") and report.exists():
            print(read_text(report).strip())

    def tables(self, set_name: str) -> dict[str, Path]:
        """Return the tables that the trainer reads for a set, by the names that it expects."""
        statistics = self.run.stage(SSIStatistics)
        tables = {"take": self.run.stage(SSIFilter).folder / set_name / "takes.scp"}
        if statistics.result.units:
            tables["units"] = statistics.units_file(set_name)
        if statistics.result.words:
            tables["labels"] = statistics.labels_file(set_name)
        return tables

    def outside_files(self) -> list[Path]:
        """Return the pretrained weights, which must be unchanged for a training to resume."""
        files = super().outside_files()
        if self.run.config.get("lip_checkpoint"):
            files.append(Path(self.run.config["lip_checkpoint"]))
        return files

    def extra_arguments(self) -> dict[str, object]:
        """Return the trainer's `--statistics` option."""
        return {"statistics": self.run.stage(SSIStatistics).statistics_file}
