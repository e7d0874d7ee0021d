"""How every command ends when something goes wrong: one line, and a non-zero status."""

import argparse
import functools
import re
import signal
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from espnet_cisbwe.errors import InputError, require_training

# Shells report a process that Ctrl-C stopped as 128 plus the number of the signal.
_INTERRUPTED_STATUS = 128 + signal.SIGINT

# A command's main function, which takes its arguments and may return an exit status.
Main = Callable[[Sequence[str]], int | None]


class Parser(argparse.ArgumentParser):
    """An argument parser that reports a mistake as an `InputError`, without the usage text."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see --help")


def describe(error: Exception) -> str:
    """Put an error into one line for the user."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    # An error from a data loader's worker arrives wrapped in its traceback.
    last_line = str(error).strip().splitlines()[-1]
    return last_line.split("InputError: ")[-1]


def _underscored(word: str) -> str:
    """Turn `--input-fs` into `--input_fs`, so that an option may be spelled either way."""
    return re.sub(r"(?<=^--)[\w-]+", lambda name: name[0].replace("-", "_"), word)


def _naming_the_extra(main: Main, argv: Sequence[str]) -> int | None:
    """Call `main`. In a plain install, a package that it lacks is one of the train extra's."""
    try:
        return main(argv)
    except ModuleNotFoundError:
        require_training()
        raise


def command(main: Main) -> Callable[..., int]:
    """Make `main(argv)` return an exit status, printing users' errors without a traceback."""

    @functools.wraps(main)
    def run(argv: Sequence[str] | None = None) -> int:
        if argv is None:
            argv = sys.argv[1:]
        # Treating SIGTERM like Ctrl-C raises an exception, which removes half-written files.
        previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            return _naming_the_extra(main, [_underscored(word) for word in argv]) or 0
        except (InputError, OSError) as error:
            print(f"error: {describe(error)}", file=sys.stderr)
            return 1
        except RuntimeError as error:
            if "inline_container" not in str(error):  # How torch.save reports a failed write.
                raise
            print("error: a checkpoint could not be written; is the disk full?", file=sys.stderr)
            return 1
        except KeyboardInterrupt:
            print("error: interrupted", file=sys.stderr)
            return _INTERRUPTED_STATUS
        finally:
            signal.signal(signal.SIGTERM, previous)

    return run
