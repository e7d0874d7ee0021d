"""One run of a recipe: its options, its folders, its config and its stages."""

import re
import shlex
from argparse import Namespace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.config import read_config, with_overrides
from espnet_cisbwe.io.model_files import ModelFiles
from espnet_cisbwe.recipe.fingerprints import fingerprint
from espnet_cisbwe.recipe.task import RecipeTask

StageT = TypeVar("StageT")

TRAINING_SETS = ("train", "valid")
# Overrides longer than this are cut short in an experiment's name, and a hash is added.
_LONGEST_SUFFIX = 60
_SHORTENED_SUFFIX = 50


def split_words(text: str, option: str) -> list[str]:
    """Split the value of `option` into words, as a shell would."""
    try:
        return shlex.split(text)
    except ValueError as error:
        raise InputError(f"{option}: {error}") from None


class Run:
    """The options of run.sh, and everything that follows from them.

    Attributes:
        data: The folder of the data directories.
        dumps: The folder of the dumps.
        experiments: The folder of the experiments.
        config: The training config, with `--train_args` applied to it.
        other_model: The model to score, if it is not the experiment's own.
        condition: The options that were given to change the test inputs, by their names.
        is_job: Whether this process is one of a stage's jobs. The process that launched it has
            checked that earlier results are up to date, which takes a look at every recording.
    """

    is_job = False

    def __init__(self, task: RecipeTask, options: Namespace) -> None:
        self.task = task
        self.options = options
        self.data = self._folder(options.datadir, default="data")
        self.dumps = self._folder(options.dumpdir, default="dump")
        self.experiments = self._folder(options.expdir, default="exp")
        self.config_path = self.find_config(Path(options.train_config))
        self.train_args = split_words(options.train_args, "--train_args")
        self.config = with_overrides(read_config(self.config_path), self.train_args)
        if options.init_model:
            self.train_args += ["--init_model", options.init_model]
            self.config["init_model"] = options.init_model
        given = {name: getattr(options, name) for name in task.condition_options}
        self.condition = {name: value for name, value in given.items() if value is not None}
        self.other_model = self._find_other_model()
        if self.other_model:
            self._take_model_keys(self.other_model)
        if not self.uses_training_sets:
            # Stage 3's result covers a whole dump, so one of fewer sets cannot be shared.
            self.dumps = self.dumps / "test_only"
        self.stages = [stage_class(self) for stage_class in task.stages]

    def stage(self, kind: type[StageT]) -> StageT:
        """Return this run's stage of the given class.

        Shared code asks for a base class, as in `run.stage(Dump).folder`. A task asks for its
        own subclass, and so gets a result of its own type.
        """
        return next(stage for stage in self.stages if isinstance(stage, kind))

    @property
    def test_sets(self) -> list[str]:
        """The sets to score: those given, or else every data directory named `test*`."""
        return self.options.test_sets.split() or self._found_test_sets or ["test"]

    @property
    def uses_training_sets(self) -> bool:
        """Whether the training and validation sets are needed at all."""
        return self.other_model is None or self.task.scores_need_training_set

    @property
    def sets(self) -> list[str]:
        """The sets to dump.

        These include test sets that were not asked for, so that choosing among the test sets
        makes no earlier stage stale.
        """
        training_sets = TRAINING_SETS if self.uses_training_sets else ()
        return list(dict.fromkeys([*training_sets, *self._found_test_sets, *self.test_sets]))

    @cached_property
    def experiment(self) -> Path:
        """The experiment's folder, named by `--tag` or after the config and its overrides."""
        suffix = re.sub(r"[^\w.]+", "_", " " + " ".join(self.train_args)).rstrip("_")
        if len(suffix) > _LONGEST_SUFFIX:
            suffix = f"{suffix[:_SHORTENED_SUFFIX]}_{fingerprint(self.train_args)[:8]}"
        tag = self.options.tag or self.config_path.stem + suffix
        return self.experiments / f"{self.task.name}_{tag}"

    @cached_property
    def evaluation(self) -> Path:
        """The folder of stages 6 and 7.

        It is the experiment's, unless another model or condition is scored or `--inference_tag`
        is given. Each of those has a folder inside it, so that no scores replace others.
        """
        if self.options.inference_tag:
            return self.experiment / self.options.inference_tag
        words = [f"{name} {value}" for name, value in self.condition.items()]
        if not (words or self.other_model):
            return self.experiment
        if self.options.inference_model:
            words.insert(0, self.options.inference_model)
        suffix = re.sub(r"[^\w.-]+", "_", " ".join(words)).strip("_.")
        if len(suffix) > _LONGEST_SUFFIX:
            # The end of a path says more than its beginning.
            suffix = f"{fingerprint(words)[:8]}_{suffix[-_SHORTENED_SUFFIX:]}"
        return self.experiment / f"decode_{suffix}"

    @property
    def device(self) -> str:
        """The device for inference and scoring."""
        return "cuda" if self.options.gpu_inference else "cpu"

    @cached_property
    def _found_test_sets(self) -> list[str]:
        return sorted(path.name for path in self.data.glob("test*") if path.is_dir())

    def _find_other_model(self) -> ModelFiles | None:
        name = self.options.inference_model
        if not (name and self.options.skip_train):
            return None
        if Path(name).name == name and (self.experiment / name).is_file():
            return None
        model = self.task.find_model(name)
        model.require_task(self.task.name)
        return model

    def _take_model_keys(self, model: ModelFiles) -> None:
        for key in self.task.model_keys:
            self.config.pop(key, None)
            if model.config.get(key):
                self.config[key] = model.config[key]

    def _folder(self, given: str | None, default: str) -> Path:
        return Path(given or self.options.recipe_dir / default).absolute()

    def find_config(self, path: Path) -> Path:
        """Look for a relative path in the caller's folder first, and then in the recipe's."""
        in_recipe = self.options.recipe_dir / path
        if not path.exists() and in_recipe.exists():
            return in_recipe
        return path
