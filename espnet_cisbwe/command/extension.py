"""Extending files on disk."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from espnet_cisbwe.command.conversions import Conversion
from espnet_cisbwe.dsp.resample import resample, resampled_length
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.inference.extender import BandwidthExtender
from espnet_cisbwe.io.audio import Audio, open_audio
from espnet_cisbwe.io.audio_output import write_blocks
from espnet_cisbwe.io.kaldi import open_entry

# Told of each further share of a file that is done. It may raise, to abandon the file.
Progress = Callable[[float], object]


@dataclass
class Outcome:
    """What became of a target. `cutoffs` is NaN for a channel that was left as it was."""

    target: Conversion
    seconds: float = 0.0
    cutoffs: np.ndarray = field(default_factory=lambda: np.zeros(0))
    clipped: int = 0
    warning: str | None = None
    error: InputError | None = None


def reporting(
    blocks: Iterator[np.ndarray], expected_samples: float, progress: Progress
) -> Iterator[np.ndarray]:
    for block in blocks:
        progress(len(block) / expected_samples if expected_samples else 0)
        yield block


def open_source(target: Conversion) -> Audio:
    source = target.source
    return open_audio(source) if isinstance(source, Path) else open_entry(source)


class Extension(NamedTuple):
    """An opened input, its channels' cut-offs, and the blocks of its output."""

    audio: Audio
    cutoffs: np.ndarray
    blocks: Iterator[np.ndarray]


def start_extending(
    extender: BandwidthExtender, target: Conversion, cutoff: float | None = None
) -> Extension:
    audio = open_source(target)
    cutoffs = extender.cutoffs(audio, cutoff)
    return Extension(audio, cutoffs, extender.extend(audio, cutoffs))


def write_extension(
    extender: BandwidthExtender,
    target: Conversion,
    extension: Extension,
    progress: Progress = lambda share: None,
    subtype: str | None = None,
) -> Outcome:
    audio, cutoffs, blocks = extension
    outcome = Outcome(target, audio.samples / audio.fs, cutoffs)
    if audio.fs > extender.fs == extender.engine.facts.fs and np.isnan(cutoffs).any():
        outcome.warning = f"{audio.name} loses what it holds above {extender.fs // 2} Hz"
    expected = resampled_length(audio.samples, audio.fs, extender.fs)
    blocks = reporting(blocks, expected, progress)
    outcome.clipped = write_blocks(
        target.output, blocks, extender.fs, audio.channels, subtype, expected
    )
    return outcome


def plot_outcome(outcome: Outcome) -> None:
    """Before and after, as a PNG beside the output."""
    from espnet_cisbwe.metrics.plot import PLOT_SECONDS, plot_spectrograms

    def beginning(audio: Audio) -> np.ndarray:
        wave = np.zeros(0, "f4")
        for block in audio.blocks():
            wave = np.append(wave, block.mean(1))
            if len(wave) > PLOT_SECONDS * audio.fs:
                break
        return wave

    before, after = open_source(outcome.target), open_audio(outcome.target.output)
    waves = {"before": resample(beginning(before), before.fs, after.fs), "after": beginning(after)}
    plot_spectrograms(outcome.target.output.with_suffix(".png"), waves, after.fs)


def process_all(
    process: Callable[[Conversion, Progress], Outcome],
    targets: Sequence[Conversion],
    workers: int,
    progress: Progress,
) -> Iterator[Outcome]:
    """Outcomes in order. A bad input is an outcome; trouble with the disk stops everything."""
    stopping = threading.Event()

    def report(share: float) -> None:
        if stopping.is_set():
            raise InputError("interrupted")
        progress(share)

    def attempt(target: Conversion) -> Outcome:
        try:
            return process(target, report)
        except InputError as error:
            return Outcome(target, error=error)

    pool = ThreadPoolExecutor(workers)
    try:
        yield from pool.map(attempt, targets)
    finally:
        stopping.set()
        pool.shutdown(cancel_futures=True)
