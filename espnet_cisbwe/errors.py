"""The errors that are a message to the user, as opposed to a bug in the package."""

import importlib
from types import ModuleType


class InputError(ValueError):
    """A fault that the user can put right, such as a damaged file or a misspelt setting.

    Its text is one line that names the input, the cause and, if there is one, the remedy.
    The commands print that line in place of a traceback.
    """


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or raise an `InputError` that says how to install it.

    Args:
        module: The module's full name.
        extra: The extra of setup.cfg that installs it.
    """
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise missing_extra(str(error.name), extra) from error


def missing_extra(package: str, extra: str) -> InputError:
    """Return the error for a package that is not installed, and that `extra` would install."""
    return InputError(
        f'{package} is not installed; run pip install ".[{extra}]" in the espnet_cisbwe checkout'
    )
