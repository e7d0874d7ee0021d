"""How every command ends when something goes wrong: one line, and a non-zero status."""

import argparse
import functools
import re
import signal
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from espnet_cisbwe.errors import InputError

Main = Callable[[Sequence[str]], int | None]


class Parser(argparse.ArgumentParser):
    """Fails in one line."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see --help")


def describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    # An error from a data loader's worker arrives wrapped in its traceback.
    return str(error).strip().splitlines()[-1].rpartition("InputError: ")[2]


def _underscored(word: str) -> str:
    """`-` and `_` are the same in an option's name."""
    return re.sub(r"(?<=^--)[\w-]+", lambda name: name[0].replace("-", "_"), word)


def command(main: Main) -> Callable[..., int]:
    """Make `main(argv)` return an exit status, printing users' errors without a traceback."""

    @functools.wraps(main)
    def run(argv: Sequence[str] | None = None) -> int:
        # As an exception, a polite kill also cleans up half-written files.
        previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            return main(list(map(_underscored, sys.argv[1:] if argv is None else argv))) or 0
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
            return 130
        finally:
            signal.signal(signal.SIGTERM, previous)

    return run
