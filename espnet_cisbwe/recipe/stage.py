"""A run of a recipe, and how its stages know that their inputs exist and are current."""

import hashlib
import json
import re
import shlex
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.inference.engine import available_threads
from espnet_cisbwe.io.config import Config, read_config, with_overrides
from espnet_cisbwe.io.files import read_json, write_json

Record = dict[str, Any]


def fingerprint(value: Any) -> str:
    plain = json.loads(json.dumps(value, default=str))  # Keys become text, and so can be sorted.
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()[:16]


def split_words(text: str, option: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise InputError(f"{option}: {error}") from None


class Run:
    """The options of `run.sh`, and what follows from them."""

    def __init__(self, options: Namespace, stages: Sequence[type["Stage"]]) -> None:
        self.options = options
        self.stages = {stage.number: stage(self) for stage in stages}
        self.data, self.dumps, self.experiments = (
            Path(given or options.recipe_dir / default).absolute()
            for given, default in (
                (options.datadir, "data"),
                (options.dumpdir, "dump"),
                (options.expdir, "exp"),
            )
        )
        # Relative to the caller's folder or, failing that, to the recipe's.
        self.config_path = Path(options.train_config)
        if not self.config_path.exists() and (options.recipe_dir / self.config_path).exists():
            self.config_path = options.recipe_dir / self.config_path
        self.train_args = split_words(options.train_args, "--train_args")
        if options.init_model:
            self.train_args += ["--init_model", options.init_model]
        self.config: Config = with_overrides(read_config(self.config_path), self.train_args)

    @cached_property
    def _found_test_sets(self) -> list[str]:
        return sorted(path.name for path in self.data.glob("test*") if path.is_dir())

    @property
    def test_sets(self) -> list[str]:
        """As given or, by default, every data directory whose name begins with `test`."""
        return self.options.test_sets.split() or self._found_test_sets or ["test"]

    @property
    def sets(self) -> list[str]:
        """All that are dumped, so that choosing among test sets makes nothing stale."""
        return list(dict.fromkeys(["train", "valid", *self._found_test_sets, *self.test_sets]))

    @cached_property
    def experiment(self) -> Path:
        words = re.sub(r"[^\w.]+", "_", " ".join(["", *self.train_args])).rstrip("_")
        if len(words) > 60:
            words = f"{words[:50]}_{fingerprint(self.train_args)[:8]}"
        tag = self.options.tag or self.config_path.stem + words
        return self.experiments / f"{self.options.task}_{tag}"

    @property
    def device(self) -> str:
        return "cuda" if self.options.gpu_inference else "cpu"

    def result_of(self, number: int) -> Any:
        return self.stages[number].result


class Stage:
    """One stage: `begin`, then `work` on its items in parallel jobs, then `finish`.

    What `finish` returns is stored with a fingerprint of `inputs`, which includes the
    results of earlier stages. So a change anywhere makes all that follows it stale.
    """

    number: int
    title: str

    def __init__(self, run: Run) -> None:
        self.run = run

    @property
    def folder(self) -> Path:
        raise NotImplementedError

    def inputs(self) -> Any:
        """Everything that the result depends on, as plain data."""
        raise NotImplementedError

    def check(self) -> None:
        """Refuse bad options before any stage has spent time."""

    def begin(self) -> None:
        pass

    def items(self) -> Sequence[Any]:
        return []

    def work(self, items: Sequence[Any]) -> Iterator[Record]:
        """One record for each item, whichever others share its job."""
        return iter(())

    def finish(self, records: list[Record]) -> Any:
        return records

    @property
    def stamp(self) -> Path:
        return self.folder / f".stage{self.number}.json"

    @property
    def logs(self) -> Path:
        return self.folder / "log"

    @cached_property
    def result(self) -> Any:
        inputs = fingerprint(self.inputs())
        advice = f"run with --stage {self.number}"
        if not self.stamp.exists():
            raise InputError(f"stage {self.number} has not finished in {self.folder}; {advice}")
        stored = read_json(self.stamp)
        if stored["inputs"] != inputs:
            raise InputError(f"{self.folder} was made from other data or settings; {advice}")
        return stored["result"]

    def start(self) -> int:
        """Begin, and return how many jobs to launch."""
        self.inputs()
        self.stamp.unlink(missing_ok=True)
        self.begin()
        return min(self.run.options.nj or self.default_jobs(), len(self.items()))

    def default_jobs(self) -> int:
        return min(available_threads(), 8)

    def run_job(self, jobs: int, job: int) -> None:
        items = self.items()
        share = items[(job - 1) * len(items) // jobs : job * len(items) // jobs]
        write_json(self._records(job), list(self.work(share)))

    def complete(self, jobs: int) -> None:
        parts = [self._records(job + 1) for job in range(jobs)]
        records = [record for part in parts for record in read_json(part)]
        if len(records) != len(self.items()):
            raise InputError(f"the data changed while stage {self.number} ran; run it again")
        self.store(self.finish(records))
        for part in parts:
            part.unlink()

    def store(self, result: Any) -> None:
        write_json(self.stamp, {"inputs": fingerprint(self.inputs()), "result": result})

    def _records(self, job: int) -> Path:
        return self.logs / f"stage{self.number}.{job}.json"


def by_set(records: Sequence[Mapping[str, Any]], name: str) -> list[Any]:
    return [record for record in records if record["set"] == name]
