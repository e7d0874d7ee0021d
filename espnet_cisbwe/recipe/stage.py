"""The base classes of the stages, and how a stage knows that its result is up to date."""

import pickle
import time
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.files import atomic_path, read_json, write_json
from espnet_cisbwe.io.locks import locked
from espnet_cisbwe.recipe.fingerprints import as_plain_data, fingerprint
from espnet_cisbwe.recipe.launching import Launcher
from espnet_cisbwe.recipe.progress import reporting, tallied
from espnet_cisbwe.recipe.run import Run
from espnet_cisbwe.threads import available_threads

ResultT = TypeVar("ResultT")
ItemT = TypeVar("ItemT")
PartT = TypeVar("PartT")

# The terminal shows this many warnings of one kind.
MOST_SHOWN = 20
_MOST_DEFAULT_JOBS = 8


class Stage(Generic[ResultT]):
    """One stage of a recipe, with a result of type `ResultT`.

    A finished stage leaves a stamp: a file with its result and a fingerprint of its `inputs`.
    The inputs include the results of earlier stages, so a change anywhere makes every later
    stage stale, and reading a stale result raises an error that says which stage to run.

    Attributes:
        name: What stages.sh calls the stage.
        number: What `--stage` and `--stop_stage` call it.
        title: What the user is told when it starts.
    """

    name: str
    number: int
    title: str

    def __init__(self, run: Run) -> None:
        self.run = run

    @property
    def folder(self) -> Path:
        """The folder that the stage writes in."""
        raise NotImplementedError

    @property
    def wanted(self) -> bool:
        """Whether the options ask for the stage. One that is not optional always runs."""
        return True

    def inputs(self) -> object:
        """Return everything that the result depends on, as plain data and dataclasses."""
        raise NotImplementedError

    def check(self) -> None:
        """Refuse bad options. This is called before any stage has spent time."""

    def perform(self, launcher: Launcher) -> ResultT:
        """Do the stage's work, and return its result."""
        raise NotImplementedError

    def read_result(self, stored: Any) -> ResultT:
        """Rebuild the result from the plain data that the stamp holds."""
        return stored

    def execute(self, launcher: Launcher) -> None:
        """Run the stage from start to finish, and store its result."""
        inputs = fingerprint(self.inputs())
        with locked(self.lock_file):
            # A stamp that is still true stays, because another run may be relying on it.
            if self.stored_inputs() != inputs:
                self.stamp.unlink(missing_ok=True)
            self.announce()
            self.store(inputs, self.perform(launcher))

    def announce(self, detail: str = "") -> None:
        """Tell the user that the stage has started."""
        print(f"{time.strftime('%T')} Stage {self.number}: {self.title}{detail}", flush=True)

    @property
    def stamp(self) -> Path:
        """The file that holds the result."""
        return self.folder / f".stage{self.number}.json"

    @property
    def lock_file(self) -> Path:
        """The lock that the stage holds while it runs."""
        return self.folder / ".lock"

    def stored_inputs(self) -> str | None:
        """Return the fingerprint in the stamp, or None if there is no stamp."""
        return read_json(self.stamp)["inputs"] if self.stamp.exists() else None

    def store(self, inputs: str, result: ResultT) -> None:
        """Write the stamp. `inputs` is the fingerprint of what `result` was made from."""
        write_json(self.stamp, {"inputs": inputs, "result": as_plain_data(result)})

    @cached_property
    def result(self) -> ResultT:
        """What the stage produced. Raises `InputError` if that is missing or stale."""
        if self.run.is_job:
            return self.read_result(read_json(self.stamp)["result"])
        inputs = fingerprint(self.inputs())
        if not self.stamp.exists():
            raise self.unfinished_error()
        stored = read_json(self.stamp)
        if stored["inputs"] != inputs:
            raise self.stale_error()
        return self.read_result(stored["result"])

    def require_finished(self) -> None:
        """Raise `InputError` unless the stage has finished and its inputs are unchanged since."""
        _ = self.result

    def is_done(self) -> bool:
        """Tell whether `--skip_done` may skip this stage, and so all those before it."""
        return False

    def has_result(self, expected: object) -> bool:
        """Tell whether the stage's result is up to date, and is the `expected` one."""
        try:
            return self.result == expected
        except InputError:
            return False

    def unfinished_error(self) -> InputError:
        """Return the error for a result that does not exist."""
        return InputError(
            f"stage {self.number} has not finished in {self.folder}; run with --stage {self.number}"
        )

    def stale_error(self) -> InputError:
        """Return the error for a result that was made from other inputs."""
        return InputError(
            f"{self.folder} was made from other data or settings; run with --stage {self.number}"
        )


class ParallelStage(Stage[ResultT], Generic[ItemT, PartT, ResultT]):
    """A stage whose work is shared among jobs.

    Each job is a process of its own. It is handed a share of the `items`, and `work` turns each
    of those into a part. `finish` then makes the result out of all the parts. So that a job's cost
    follows its share, `work` should read nothing that lists the whole corpus.
    """

    def items(self) -> Sequence[ItemT]:
        """Return the things to work on."""
        raise NotImplementedError

    def work(self, items: Sequence[ItemT]) -> Iterator[PartT]:
        """Yield one part for each item. A part must not depend on the other items of its job."""
        raise NotImplementedError

    def read_part(self, stored: Any) -> PartT:
        """Rebuild a part from the plain data that its job wrote."""
        raise NotImplementedError

    def begin(self) -> None:
        """Prepare for the jobs."""

    def finish(self, parts: list[PartT]) -> ResultT:
        """Make the result out of the parts, which are in the order of the items."""
        raise NotImplementedError

    @property
    def gpus(self) -> int:
        """How many GPUs each job needs."""
        return 0

    @property
    def requested_jobs(self) -> int | None:
        """How many jobs the options ask for, if they say."""
        return self.run.options.nj

    def default_jobs(self) -> int:
        """Return how many jobs to run when `--nj` is not given."""
        return min(available_threads(), _MOST_DEFAULT_JOBS)

    def perform(self, launcher: Launcher) -> ResultT:
        self.begin()
        return self.finish(self.gather_parts(launcher))

    def gather_parts(self, launcher: Launcher) -> list[PartT]:
        """Launch the jobs, wait for them, and return their parts."""
        items = self.items()
        item_count = len(items)
        jobs = min(self.requested_jobs or self.default_jobs(), item_count)
        if not jobs:
            return []
        for job in range(1, jobs + 1):
            share = items[(job - 1) * item_count // jobs : job * item_count // jobs]
            with atomic_path(self._job_file(job, ".share")) as partial:
                partial.write_bytes(pickle.dumps(share))
        with reporting([self._job_file(job, ".done") for job in range(1, jobs + 1)], item_count):
            launcher.run_jobs(jobs, self.gpus, self._job_file("JOB", ".log"))
        parts: list[PartT] = []
        for job in range(1, jobs + 1):
            path = self._job_file(job, ".json")
            parts += map(self.read_part, read_json(path))
            path.unlink()
            self._job_file(job, ".share").unlink()
        return parts

    def run_job(self, job: int) -> None:
        """Work on the share of the items that falls to `job`, which counts from 1."""
        share = pickle.loads(self._job_file(job, ".share").read_bytes())
        parts = list(tallied(self.work(share), self._job_file(job, ".done")))
        write_json(self._job_file(job, ".json"), as_plain_data(parts))

    def _job_file(self, job: int | str, suffix: str) -> Path:
        return self.folder / "log" / f"stage{self.number}.{job}{suffix}"
