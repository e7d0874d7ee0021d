"""Stage 5: training, which ESPnet's trainer does in a process of its own."""

import shutil
import sys
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.config import (
    Config,
    group_overrides,
    read_config,
    stretched_schedules,
    write_config,
)
from espnet_cisbwe.io.files import escape_odd_bytes, file_digest, write_text
from espnet_cisbwe.io.locks import TRAINER_LOCK, locked_for_training
from espnet_cisbwe.io.model_files import best_checkpoint
from espnet_cisbwe.metrics.comparison import write_training_list
from espnet_cisbwe.recipe import format1
from espnet_cisbwe.recipe.dumping import Dump
from espnet_cisbwe.recipe.filtering import Filter
from espnet_cisbwe.recipe.fingerprints import fingerprint
from espnet_cisbwe.recipe.launching import Launcher
from espnet_cisbwe.recipe.records import in_set
from espnet_cisbwe.recipe.run import TRAINING_SETS
from espnet_cisbwe.recipe.stage import Stage
from espnet_cisbwe.recipe.statistics import Statistics

# Changing one of these continues an experiment. Changing any other key makes it another one.
_MAY_CHANGE = ("max_epoch", "patience", "num_workers", "log_interval", "keep_nbest_models")
# So may these, which choose how a GPU computes. Releases up to 0.3.0 held them fixed.
_GPU_SETTINGS = ("cudnn_benchmark", "cudnn_deterministic", "use_tf32")
_STAGE_LOCK = ".stage5.lock"
_RESULT_FILES = ("results.json", "RESULTS.md", "scores.csv", "scores.json")


def settings_that_matter(config: Config) -> Config:
    """Return the part of a config that must be unchanged for a training to resume."""
    return {key: value for key, value in config.items() if key not in _MAY_CHANGE}


def remove_results(experiment: Path) -> None:
    """Delete an experiment's scores, so that they are never taken for a newer model's."""
    for name in _RESULT_FILES:
        (experiment / name).unlink(missing_ok=True)
    shutil.rmtree(experiment / "report", ignore_errors=True)


def _without_gpu_settings(config: Config) -> Config:
    """Return the config as it would be if it said nothing about how a GPU computes."""
    config = {key: value for key, value in config.items() if key not in _GPU_SETTINGS}
    if "cuda_graphs" in (config.get("model_conf") or {}):
        model_conf = dict(config.pop("model_conf"))
        del model_conf["cuda_graphs"]
        if model_conf:
            config["model_conf"] = model_conf
    return config


class Train(Stage[Config | None]):
    """Writes the trainer's arguments to train.args, and launches the trainer.

    The result is None until the trainer has finished, and then says how long it was to train.
    """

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
        weights = self.run.task.find_model(start).weights if start else None
        return [weights] if weights else []

    @property
    def folder(self) -> Path:
        return self.run.experiment

    def check(self) -> None:
        """Refuse unusable folders or a bad `--init_model`, before any stage has spent time."""
        for folder in (str(self.run.dumps), str(self.folder)):
            if escape_odd_bytes(folder) != folder:
                raise InputError(
                    f"ESPnet cannot use {escape_odd_bytes(folder)}, as its path is not UTF-8; "
                    "choose another --dumpdir or --expdir"
                )
        if self.run.options.init_model:
            start = self.run.task.find_model(self.run.options.init_model)
            start.require_weights()
            start.require_task(self.run.task.name)
        name = self.run.options.inference_model
        if name and not name.endswith(".pth") and not (self.folder / name).is_file():
            raise self._no_checkpoint_error(name)

    def inputs(self) -> object:
        """Return the settings and the data that must be unchanged for a training to resume."""
        return self._inputs_with(_without_gpu_settings(self.run.config))

    def execute(self, launcher: Launcher) -> None:
        """Start or resume the training, unless the folder holds another experiment's model."""
        inputs = fingerprint(self.inputs())
        # The stage's own lock covers the seconds before the trainer has started and taken its own.
        with locked_for_training(self.folder, _STAGE_LOCK):
            with locked_for_training(self.folder):
                if any(self.folder.glob("*.pth")) and not self._matches_stamp():
                    raise InputError(
                        f"{self.folder} holds a model trained with another config or other data; "
                        "name a new experiment with --tag, or delete that folder"
                    )
                arguments = self._write_arguments()
                # A finished training that is resumed leaves its weights, and so its scores, true.
                if not self.is_done() or "resume" in group_overrides(self.run.train_args):
                    remove_results(self.folder)
                trained_on = in_set(self.run.stage(Filter).result, "train")
                write_training_list(self.folder, (record.id for record in trained_on))
                # The stamp comes first, so that an unfinished training can be resumed or tried.
                self.store(inputs, None)
            # This stops another run's stage 2 from replacing the data while either lock is held.
            for lock in (_STAGE_LOCK, TRAINER_LOCK):
                self.run.stage(Dump).note_reader(self.folder / lock, TRAINING_SETS)

            log = self.folder / "train.log"
            self.announce(f" (log: {log})")
            if stretched_schedules(self.run.config):
                epochs = self.run.config["max_epoch"]
                print(f"The cosine schedule is stretched to end at epoch {epochs}.", flush=True)
            trainer = [sys.executable, "-m", self.run.task.trainer, f"@{arguments}"]
            launcher.run_training(trainer, self.run.options.ngpu, self.run.options.num_nodes, log)
            self.store(inputs, self._length)

    def is_done(self) -> bool:
        return self.has_result(self._length)

    def checkpoint(self) -> Path:
        """Return the weights that later stages use: `--inference_model`, or else the best."""
        saved_config = self.folder / "config.yaml"
        if not (self.stamp.exists() and saved_config.exists()):
            # If an earlier stage is missing too, that is the one to name.
            self.run.stage(Statistics).require_finished()
            raise InputError(
                f"{self.folder} holds no trained model; run with --stage 5, or name another "
                "with --skip_train true --inference_model MODEL"
            )
        if not (self.run.is_job or self._matches_stamp()):
            raise self.stale_error()
        if self.run.options.inference_model:
            path = self.folder / self.run.options.inference_model
        else:
            path = best_checkpoint(self.folder, read_config(saved_config))
        if self.run.options.inference_model and not path.is_file():
            raise self._no_checkpoint_error(self.run.options.inference_model)
        if not path.exists():
            raise InputError(f"{path} does not exist; run with --stage 5")
        return path

    def _no_checkpoint_error(self, name: str) -> InputError:
        return InputError(
            f"{name} is no checkpoint in {self.folder}; "
            "to score a model from elsewhere, add --skip_train true"
        )

    @property
    def _length(self) -> Config:
        return {key: self.run.config.get(key) for key in ("max_epoch", "patience")}

    def _inputs_with(self, config: Config) -> object:
        self.run.stage(Statistics).require_finished()
        sets = [in_set(self.run.stage(Filter).result, name) for name in TRAINING_SETS]
        return [settings_that_matter(config), *sets, *self._outside_digests]

    @cached_property
    def _outside_digests(self) -> list[str]:
        return [file_digest(path) for path in self.outside_files()]

    def _matches_stamp(self) -> bool:
        """Tell whether the experiment was begun with this run's config and data."""
        stored = self.stored_inputs()
        if stored == fingerprint(self.inputs()):
            return True
        if stored == fingerprint(self._inputs_with(self.run.config)):
            return True
        # Releases up to 0.2.0 read --train_args differently, so their fingerprint is tried too.
        config = format1.with_overrides(read_config(self.run.config_path), self.run.train_args)
        forms = (config, _without_gpu_settings(config))
        return any(stored == fingerprint(self._inputs_with(form)) for form in forms)

    def _write_arguments(self) -> Path:
        """Write the trainer's config to train.yaml, and its command line to train.args.

        The trainer is given the config as this run resolved it, and never the overrides, so the
        two cannot understand them differently.
        """
        config_file = self.folder / "train.yaml"
        write_config(config_file, self.run.config)
        options = {"config": config_file, "output_dir": self.folder, **self.extra_arguments()}
        # Only --train_args can turn resuming off. A config copied from ESPnet often says false.
        if "resume" not in group_overrides(self.run.train_args):
            options["resume"] = "true"

        words: list[object] = []
        for option, value in options.items():
            words += [f"--{option}", value]
        for name in TRAINING_SETS:
            words += [f"--{name}_shape_file", self.run.stage(Statistics).shape_file(name)]
            for key, table in self.tables(name).items():
                # ESPnet splits this value at commas.
                if "," in str(table):
                    raise InputError(f"ESPnet cannot read from {table}, as its path has a comma")
                words += [f"--{name}_data_path_and_name_and_type", f"{table},{key},text"]
        path = self.folder / "train.args"
        write_text(path, "".join(f"{word}\n" for word in words), keep_bytes=True)
        return path
