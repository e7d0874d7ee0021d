"""Runs checks in a process of their own, so that a fault on the device spoils no other check."""

import importlib
import multiprocessing
import traceback
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import NamedTuple

# A traceback is cut to its innermost frames.
_FRAMES_SHOWN = 8


class Mismatch(Exception):
    """A device's values are too far from the reference."""


class Check(NamedTuple):
    """A function of this package, such as `values.inference`, and its arguments but the device."""

    function: str
    arguments: tuple[str, ...] = ()


class Result(NamedTuple):
    """What a check found. `device_works` is false if it left its process unable to go on."""

    passed: bool
    text: str
    device_works: bool = True


class Worker:
    """A process that runs one check after another, and is replaced if one of them breaks it."""

    def __init__(self, device: str, threads: int) -> None:
        self._device = device
        self._threads = threads
        self._process = self._start()

    def run(self, check: Check) -> Result:
        """Run a check, and wait for it."""
        try:
            result = self._process.submit(_run, check, self._device, self._threads).result()
        except BrokenProcessPool:
            result = Result(False, "its process crashed", device_works=False)
        if not result.device_works:
            self.close()
            self._process = self._start()
        return result

    def close(self) -> None:
        """End the process."""
        self._process.shutdown()

    def _start(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def _run(check: Check, device: str, threads: int) -> Result:
    import torch

    torch.set_num_threads(threads)
    # Values are compared in true float32. The timings turn these on for themselves.
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = False
    module, name = check.function.split(".")
    try:
        function = getattr(importlib.import_module(f"gpu_checks.{module}"), name)
        return Result(True, function(*check.arguments, device))
    except Mismatch as mismatch:
        return Result(False, str(mismatch))
    except Exception:
        text = traceback.format_exc(-_FRAMES_SHOWN)
    try:
        torch.randn(1, device=device).item()
    except RuntimeError:
        return Result(False, text, device_works=False)
    return Result(False, text)
