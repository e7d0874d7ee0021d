"""The one exception that is a message to the user, not a bug."""

import importlib
from types import ModuleType


class InputError(ValueError):
    """Something the user can put right. Its text is one line: what, why, what to do."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f'{error.name} is not installed; run pip install ".[{extra}]" in the '
            "espnet_cisbwe checkout"
        ) from error
