"""Locks that keep two processes from writing in one folder.

The operating system releases a lock when its process ends, even by a kill. A lock file that is
left behind therefore means nothing, and never needs deleting.
"""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import filelock

from espnet_cisbwe.errors import InputError

# The process that trains holds this file in its experiment's folder.
TRAINER_LOCK = ".trainer.lock"
# A lock counts as busy only after this long, because `is_locked` holds one briefly to test it.
_PATIENCE_SECONDS = 0.5


@contextmanager
def locked(path: Path, refusal: str | None = None) -> Iterator[None]:
    """Hold the lock `path` for the length of a block.

    Args:
        path: The lock file. It is made if need be, together with its folder.
        refusal: The error message for when another process holds the lock. Without one, this
            waits until the lock is free.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(path)
    try:
        lock.acquire(timeout=_PATIENCE_SECONDS)
    except filelock.Timeout:
        if refusal:
            raise InputError(refusal) from None
        print(f"waiting for another run that is writing in {path.parent}", file=sys.stderr)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def locked_for_training(experiment: Path, name: str = TRAINER_LOCK) -> AbstractContextManager[None]:
    """Hold the lock called `name` in an experiment's folder, or refuse to train there."""
    refusal = (
        f"another training is writing to {experiment}; wait for it to end, or name another "
        "experiment (with --tag, or the trainer's --output_dir)"
    )
    return locked(experiment / name, refusal)


def is_locked(path: Path) -> bool:
    """Tell whether a process holds the lock `path`."""
    if not path.exists():
        return False
    try:
        with filelock.FileLock(path, timeout=0):
            return False
    except filelock.Timeout:
        return True
