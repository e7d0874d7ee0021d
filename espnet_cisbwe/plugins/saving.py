"""Makes ESPnet's own tasks save every argument of our classes in their config.yaml.

ESPnet saves only what the user wrote, and hands a class a copy of that, so a class cannot
add to it. These functions wrap two methods of a task instead: `main_worker`, which only a
training calls, and `build_model`, which inference calls too. They do nothing to a config
that uses none of our classes.
"""

import argparse
import functools
from collections.abc import Callable
from typing import Any

from espnet_cisbwe.io.config import Config, read_config
from espnet_cisbwe.tasks.resolving import resumed_config_file

# Completes a config in place, given the saved config of the training that it resumes, if any.
Resolve = Callable[[Config, Config | None], None]
# Receives a config and a function that builds the task's model from it, and returns the model.
Build = Callable[[Config, Callable[[], Any]], Any]


def before_training(task: Any, resolve: Resolve) -> None:
    """Have `task` call `resolve` whenever a training begins or resumes."""
    original = task.main_worker.__func__

    @functools.wraps(original)
    def main_worker(cls: type, args: argparse.Namespace) -> None:
        saved = resumed_config_file(args)
        resolve(vars(args), read_config(saved) if saved else None)
        original(cls, args)

    task.main_worker = classmethod(main_worker)


def around_building(task: Any, build: Build) -> None:
    """Have `task` make its model through `build`."""
    original = task.build_model.__func__

    @functools.wraps(original)
    def build_model(cls: type, args: argparse.Namespace) -> Any:
        return build(vars(args), lambda: original(cls, args))

    task.build_model = classmethod(build_model)
