"""What the shared stages need to know about a task."""

import argparse
import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from espnet_cisbwe.io import model_files


@dataclass(frozen=True)
class RecipeTask:
    """The description of a task, found as `TASK` in the folder of `recipe` that has its name.

    Attributes:
        name: The task's short name, such as `bwe`. Experiment folders begin with it.
        title: What the task does, for a model card.
        stages: The task's subclasses of `Stage`, in the order in which they run.
        add_options: Adds the options of run.sh that only this task has.
        trainer: The module that is run to train a model.
        espnet_task: The task's `AbsTask`, as `module:Class`. It is named rather than imported
            because ESPnet takes seconds to load.
        path_keys: The config keys that name files, which a packed model must not keep.
        training_only_lists: The config keys that list parts which only training uses.
        training_only_weights: How the names of those parts' weights begin.
        archive_option: The words of `cisbwe` that come before a packed model, for its card.
        find_model: Finds one of the task's models by its name.
        model_keys: The config keys that shape a model's input. A model that was trained elsewhere
            is scored with its own values.
        condition_options: The options that change the test inputs.
        scores_need_training_set: Whether scoring reads the training set, even without training.
    """

    name: str
    title: str
    stages: Sequence[type]
    add_options: Callable[[argparse.ArgumentParser], None]
    trainer: str
    espnet_task: str
    path_keys: tuple[str, ...] = ()
    training_only_lists: tuple[str, ...] = ()
    training_only_weights: tuple[str, ...] = ()
    archive_option: str = "--model"
    find_model: Callable[[str], model_files.ModelFiles] = model_files.find_model
    model_keys: tuple[str, ...] = ()
    condition_options: tuple[str, ...] = ()
    scores_need_training_set: bool = False


def find_task(name: str) -> RecipeTask:
    """Import the task called `name`, and no other."""
    return importlib.import_module(f"espnet_cisbwe.recipe.{name}").TASK
