"""How every command ends when something goes wrong: one line, and a non-zero status."""

import argparse
import functools
import signal
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from espnet_cisbwe.errors import InputError

Main = Callable[[Sequence[str] | None], int | None]


class Parser(argparse.ArgumentParser):
    """Takes `-` or `_` in option names, and fails in one line."""

    def add_argument(self, *names: str, **settings) -> argparse.Action:  # type: ignore[no-untyped-def]
        dashed = [name.replace("_", "-") for name in names if name.startswith("--") and "_" in name]
        return super().add_argument(*names, *dashed, **settings)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see --help")


def describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    # An error from a data loader's worker arrives wrapped in its traceback.
    return str(error).strip().splitlines()[-1].rpartition("InputError: ")[2]


def command(main: Main) -> Callable[..., int]:
    """Make `main(argv)` return an exit status, printing users' errors without a traceback."""

    @functools.wraps(main)
    def run(argv: Sequence[str] | None = None) -> int:
        # As an exception, a polite kill also cleans up half-written files.
        previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            return main(argv) or 0
        except (InputError, OSError) as error:
            print(f"error: {describe(error)}", file=sys.stderr)
            return 1
        except KeyboardInterrupt:
            print("error: interrupted", file=sys.stderr)
            return 130
        finally:
            signal.signal(signal.SIGTERM, previous)

    return run
