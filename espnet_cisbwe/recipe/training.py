"""Stage 5: training, which ESPnet's trainer does in a process of its own."""

import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.config import read_config
from espnet_cisbwe.io.files import file_digest, read_json, write_text
from espnet_cisbwe.io.model_files import best_checkpoint, find_model
from espnet_cisbwe.metrics.comparison import write_training_list
from espnet_cisbwe.recipe.filtering import Filter
from espnet_cisbwe.recipe.fingerprints import fingerprint
from espnet_cisbwe.recipe.launching import Launcher
from espnet_cisbwe.recipe.records import in_set
from espnet_cisbwe.recipe.run import TRAINING_SETS
from espnet_cisbwe.recipe.stage import Stage
from espnet_cisbwe.recipe.statistics import Statistics

# Changing one of these continues an experiment. Changing any other key makes it another one.
_MAY_CHANGE = ("max_epoch", "patience", "num_workers", "log_interval", "keep_nbest_models")
_RESULT_FILES = ("results.json", "RESULTS.md", "scores.csv", "scores.json")


def remove_results(experiment: Path) -> None:
    """Delete an experiment's scores, so that they are never taken for a newer model's."""
    for name in _RESULT_FILES:
        (experiment / name).unlink(missing_ok=True)
    shutil.rmtree(experiment / "report", ignore_errors=True)


class Train(Stage[None]):
    """Writes the trainer's arguments to train.args, and launches the trainer."""

    name = "train"
    number = 5
    title = "train"

    def tables(self, set_name: str) -> Mapping[str, Path]:
        """Return a set's tables, by the names under which the ESPnet task expects them."""
        raise NotImplementedError

    def extra_arguments(self) -> Mapping[str, object]:
        """Return the values of any further options that the trainer needs, by their names."""
        return {}

    def outside_files(self) -> list[Path]:
        """Return the files that training reads besides the dump."""
        start = self.run.config.get("init_model")
        weights = find_model(start).weights if start else None
        return [weights] if weights else []

    @property
    def folder(self) -> Path:
        return self.run.experiment

    def check(self) -> None:
        if self.run.options.init_model:
            start = find_model(self.run.options.init_model)
            start.require_weights()
            start.require_task(self.run.task.name)

    def inputs(self) -> object:
        self.run.stage(Statistics).require_finished()
        config = {key: value for key, value in self.run.config.items() if key not in _MAY_CHANGE}
        sets = [in_set(self.run.stage(Filter).result, name) for name in TRAINING_SETS]
        digests = [file_digest(path) for path in self.outside_files()]
        return [config, *sets, *digests]

    def execute(self, launcher: Launcher) -> None:
        inputs = fingerprint(self.inputs())
        continues = self.stamp.exists() and read_json(self.stamp)["inputs"] == inputs
        if any(self.folder.glob("*.pth")) and not continues:
            raise InputError(
                f"{self.folder} holds a model trained with another config or other data; "
                "name a new experiment with --tag, or delete that folder"
            )
        self._warn_of_a_spent_schedule()
        arguments = self._write_arguments()
        remove_results(self.folder)
        trained_on = in_set(self.run.stage(Filter).result, "train")
        write_training_list(self.folder, (record.id for record in trained_on))
        # The stamp comes first, so that an unfinished training can be resumed or tried out.
        self.store(inputs, None)

        log = self.folder / "train.log"
        self.announce(f" (log: {log})")
        trainer = [sys.executable, "-m", self.run.task.trainer, f"@{arguments}"]
        launcher.run_training(trainer, self.run.options.ngpu, self.run.options.num_nodes, log)

    def checkpoint(self) -> Path:
        """Return the weights that later stages use: `--inference_model`, or else the best."""
        saved_config = self.folder / "config.yaml"
        if not (self.stamp.exists() and saved_config.exists()):
            # If an earlier stage is missing too, that is the one to name.
            self.run.stage(Statistics).require_finished()
            raise InputError(f"{self.folder} holds no trained model; run with --stage 5")
        self.require_finished()
        if self.run.options.inference_model:
            path = self.folder / self.run.options.inference_model
        else:
            path = best_checkpoint(self.folder, read_config(saved_config))
        if not path.exists():
            raise InputError(f"{path} does not exist; run with --stage 5")
        return path

    def _write_arguments(self) -> Path:
        """Write the trainer's command line to train.args, one word a line, and return that file."""
        words: list[object] = ["--config", self.run.config_path.absolute(), "--resume", "true"]
        words += ["--output_dir", self.folder]
        for option, value in self.extra_arguments().items():
            words += [f"--{option}", value]
        for name in TRAINING_SETS:
            words += [f"--{name}_shape_file", self.run.stage(Statistics).shape_file(name)]
            for key, table in self.tables(name).items():
                # ESPnet splits this value at commas.
                if "," in str(table):
                    raise InputError(f"ESPnet cannot read from {table}, as its path has a comma")
                words += [f"--{name}_data_path_and_name_and_type", f"{table},{key},text"]
        words += self.run.train_args
        path = self.folder / "train.args"
        write_text(path, "".join(f"{word}\n" for word in words))
        return path

    def _warn_of_a_spent_schedule(self) -> None:
        epochs = self.run.config.get("max_epoch")
        schedule = self.run.config.get("scheduler_conf")
        last = schedule.get("T_max") if isinstance(schedule, dict) else None
        if isinstance(epochs, int) and isinstance(last, int) and epochs > last:
            print(
                f"warning: the learning rate reaches zero after epoch {last}, and then rises "
                f"again; for one descent, start anew with --scheduler_conf T_max={epochs}",
                file=sys.stderr,
            )
