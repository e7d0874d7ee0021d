"""Check that every model trains and runs on a GPU as it does on the CPU, and time it.

Run it as `tools/run python tools/check_gpu.py [PATTERN...]`. It needs no corpus and no download.
"""

import argparse
import os
import queue
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch

from gpu_checks.configs import config_groups
from gpu_checks.worker import Check, Worker

from espnet_cisbwe.errors import InputError

_THREADS_A_WORKER = 2
# Each worker holds its own copy of CUDA's libraries and of a model on the GPU.
_MOST_WORKERS = 6
_STEP_VARIANTS = ("tf32", "tf32+graphs", "bfloat16+graphs", "bfloat16")
_RECORDED = ("bwe/cisbwe_16k", "bwe/ap_bwe_16k", "bwe/mini")
# The adaptive generator cannot run untrained, so the bundled model stands for it.
_RUN_UNTRAINED = (
    *_RECORDED,
    "ssi/emg",
    "ssi/emg_video",
    "ssi/small",
    "ssi/quick",
    "vocoder/hiftnet",
    "vocoder/hiftnet_small",
)


def all_checks() -> dict[str, Check]:
    """Return every check by its name. Those that begin with `time` need the GPU to themselves."""
    checks = {"neighbours": Check("values.neighbours")}
    for name in _RECORDED:
        checks[f"graphs:{name}"] = Check("values.recorded_step", (name,))
    for name, *_ in config_groups():
        checks[f"step:{name}"] = Check("values.training_step", (name,))
    for use in ("call", "denoise", "stream"):
        checks[f"infer:bundled/{use}"] = Check("values.bundled_model", (use,))
    for name in _RUN_UNTRAINED:
        checks[f"infer:{name}"] = Check("values.inference", (name,))
    for variant in _STEP_VARIANTS:
        checks[f"time:step/{variant}"] = Check("timings.training_step", (variant,))
    checks["time:lyapunov"] = Check("timings.lyapunov")
    checks["time:inference"] = Check("timings.inference")
    return checks


def describe(name: str) -> str:
    """Name the device and the version of torch, or raise an `InputError` if it is not there."""
    import torch

    from espnet_cisbwe.inference.torch_engine import torch_device

    device = torch_device(name)
    model = torch.cuda.get_device_name(device) if device.type == "cuda" else name
    return f"{model}, torch {torch.__version__}"


def run_checks(checks: dict[str, Check], device: str, jobs: int) -> list[str]:
    """Print each check's result as it comes, and return the names of those that failed."""
    started = time.perf_counter()
    # The last worker to finish is taken first, so the timings all go to one.
    idle: queue.LifoQueue[Worker] = queue.LifoQueue()
    workers = [Worker(device, _THREADS_A_WORKER) for _ in range(jobs)]
    for worker in workers:
        idle.put(worker)
    failed = []

    def run(name: str) -> None:
        worker = idle.get()
        result = worker.run(checks[name])
        idle.put(worker)
        if not result.passed:
            failed.append(name)
        verdict = "ok" if result.passed else "FAILED"
        seconds = time.perf_counter() - started
        # One write, or the lines of two threads could mix.
        sys.stdout.write(f"{seconds:4.0f} s  {verdict:6}  {name}: {result.text.rstrip()}\n")
        sys.stdout.flush()

    timings = [name for name in checks if name.startswith("time:")]
    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(run, [name for name in checks if name not in timings]))
    for name in timings:
        run(name)
    for worker in workers:
        worker.close()
    return failed


def main() -> None:
    cores = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("patterns", nargs="*", metavar="PATTERN", help="run only the checks whose names hold one")
    add("--device", default="cuda", help="the device to check (default: cuda)")
    add("--jobs", type=int, help="how many checks of values run at once (default: by the cores)")
    add("--list", action="store_true", help="name the checks, and run none")
    args = parser.parse_args()
    if args.jobs is not None and args.jobs < 1:
        parser.error("--jobs must be 1 or more")

    checks = all_checks()
    chosen: dict[str, Check] = {}
    for pattern in args.patterns or ["*"]:
        matches = {name: check for name, check in checks.items() if fnmatch(name, f"*{pattern}*")}
        if not matches:
            parser.error(f"no check is named like {pattern!r}; see --list")
        chosen |= matches
    if args.list:
        print("\n".join(chosen))
        return

    try:
        print(describe(args.device), flush=True)
    except InputError as error:
        sys.exit(f"error: {error}")
    jobs = args.jobs or min(_MOST_WORKERS, max(1, cores // _THREADS_A_WORKER))
    failed = run_checks(chosen, args.device, jobs)
    if failed:
        sys.exit(f"{len(failed)} of {len(chosen)} checks failed: {' '.join(failed)}")
    print(f"All {len(chosen)} checks passed.")


if __name__ == "__main__":
    main()
