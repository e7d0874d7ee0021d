"""Stage 5, as far as both tasks share it."""

import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.config import read_config
from espnet_cisbwe.io.files import file_digest, read_json, write_text
from espnet_cisbwe.io.model_files import best_checkpoint, find_model
from espnet_cisbwe.recipe.stage import Stage, by_set, fingerprint

# Changing these continues an experiment; changing anything else makes it another.
_MAY_CHANGE = ("max_epoch", "patience", "num_workers", "log_interval", "keep_nbest_models")


class Train(Stage):
    """Writes the trainer's arguments to train.args; the shell then launches the trainer."""

    number, title = 5, "train"

    def tables(self, name: str) -> Mapping[str, Path]:
        """The tables of a set, by the names that the task knows them by."""
        raise NotImplementedError

    def extra_arguments(self) -> list[object]:
        return []

    @property
    def folder(self) -> Path:
        return self.run.experiment

    def check(self) -> None:
        if self.run.options.init_model:
            start = find_model(self.run.options.init_model)
            start.require_weights()
            start.require_task(self.run.options.task)

    def outside_files(self) -> list[Path]:
        """What training reads besides the dump."""
        start, lips = (self.run.config.get(key) for key in ("init_model", "lip_checkpoint"))
        return [Path(path) for path in (start and find_model(start).weights, lips) if path]

    def inputs(self) -> Any:
        self.run.result_of(4)
        config = {key: value for key, value in self.run.config.items() if key not in _MAY_CHANGE}
        sets = [by_set(self.run.result_of(3), name) for name in ("train", "valid")]
        return [config, *sets, *map(file_digest, self.outside_files())]

    def start(self) -> int:
        inputs = fingerprint(self.inputs())
        if any(self.folder.glob("*.pth")) and not (
            self.stamp.exists() and read_json(self.stamp)["inputs"] == inputs
        ):
            raise InputError(
                f"{self.folder} holds a model trained with another config or other data; "
                "name a new experiment with --tag, or delete that folder"
            )
        self._warn_of_a_spent_schedule()
        statistics = self.run.stages[4].folder
        words: list[object] = ["--config", self.run.config_path.absolute(), "--resume", "true"]
        words += ["--output_dir", self.folder, *self.extra_arguments()]
        for name in "train", "valid":
            words += [f"--{name}_shape_file", statistics / name / "shape"]
            for key, table in self.tables(name).items():
                # ESPnet splits this value at commas.
                if "," in str(table):
                    raise InputError(f"ESPnet cannot read from {table}, as its path has a comma")
                words += [f"--{name}_data_path_and_name_and_type", f"{table},{key},text"]
        write_text(
            self.folder / "train.args", "".join(f"{w}\n" for w in [*words, *self.run.train_args])
        )
        remove_results(self.folder)
        # Stored now, so that an unfinished training can be resumed, or tried in stage 6.
        self.store(None)
        return 0

    def _warn_of_a_spent_schedule(self) -> None:
        epochs, schedule = (self.run.config.get(key) for key in ("max_epoch", "scheduler_conf"))
        last = schedule.get("T_max") if isinstance(schedule, dict) else None
        if isinstance(epochs, int) and isinstance(last, int) and epochs > last:
            print(
                f"warning: the learning rate reaches zero after epoch {last}, and then rises "
                f"again; for one descent, start anew with --scheduler_conf T_max={epochs}",
                file=sys.stderr,
            )

    def model(self) -> Path:
        """The checkpoint that later stages use."""
        if not (self.stamp.exists() and (self.folder / "config.yaml").exists()):
            self.inputs()
            raise InputError(f"{self.folder} holds no trained model; run with --stage 5")
        self.run.result_of(self.number)
        path = best_checkpoint(self.folder, read_config(self.folder / "config.yaml"))
        path = self.folder / (self.run.options.inference_model or path)
        if not path.exists():
            raise InputError(f"{path} does not exist; run with --stage 5")
        return path


def remove_results(experiment: Path) -> None:
    for name in "results.json", "RESULTS.md", "scores.csv", "scores.json":
        (experiment / name).unlink(missing_ok=True)
    shutil.rmtree(experiment / "report", ignore_errors=True)
