"""Time each feature beside its baseline, and print a Markdown table.

Run it as `tools/run python tools/benchmark.py [CASE...]`.
"""

import argparse
import os
import tempfile
from pathlib import Path

import torch
from benchmarks import commands, inference, timing, training

# Each case is given an empty folder to work in, and prints its own rows.
CASES = {
    "lyapunov": training.lyapunov,
    "training_step": training.training_step,
    "aligned_loss": training.dtw_loss,
    "call": inference.python_call,
    "stream": inference.streaming,
    "export": inference.exported_published_model,
    "hiftnet": inference.hiftnet,
    "process": commands.whole_process,
    "files": commands.many_files,
    "length": commands.long_file,
    "silent": commands.long_silent_speech,
    "scoring": commands.scoring,
    "corpus": commands.large_corpus,
    "recipes": commands.recipes,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "cases", nargs="*", metavar="CASE", help=f"of: {' '.join(CASES)} (default: all)"
    )
    names = parser.parse_args().cases or list(CASES)
    for name in names:
        if name not in CASES:
            parser.error(f"unknown case {name}")

    print(f"torch {torch.__version__}, {os.cpu_count()} cores\n")
    timing.print_header()
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            CASES[name](Path(scratch))


if __name__ == "__main__":
    main()
