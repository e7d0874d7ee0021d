"""The errors that are a message to the user, as opposed to a bug in the package."""

import importlib
import importlib.util
from collections.abc import Iterator
from contextlib import contextmanager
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
    with needing_extra(extra):
        return importlib.import_module(module)


@contextmanager
def needing_extra(extra: str) -> Iterator[None]:
    """Turn an import in the block that finds no package into an error that names `extra`."""
    try:
        yield
    except ModuleNotFoundError as error:
        package = str(error.name).partition(".")[0]
        if package == __package__:
            raise
        raise missing_extra(package, extra) from error


def require_training() -> None:
    """Raise an `InputError` unless the `train` extra is installed, without waiting to load it."""
    if importlib.util.find_spec("espnet2") is None:
        raise missing_extra("espnet", "train")


def missing_extra(package: str, extra: str) -> InputError:
    """Return the error for a package that is not installed, and that `extra` would install."""
    return InputError(
        f'{package} is not installed; run pip install ".[{extra}]" in the espnet_cisbwe checkout'
    )
