"""A web page of scores, spectrograms and audio players, with a blind listening test."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from espnet_cisbwe.errors import import_extra
from espnet_cisbwe.io.audio_output import write_audio
from espnet_cisbwe.io.files import write_text
from espnet_cisbwe.metrics.plot import PLOT_SECONDS, plot_spectrograms
from espnet_cisbwe.metrics.report import TestSetReport


@dataclass
class Example:
    """One utterance to show on the page.

    Attributes:
        waves: Each system's audio, (samples,). The blind test plays the first two.
    """

    id: str
    text: str | None
    waves: Mapping[str, np.ndarray]
    fs: int


def write_page(
    folder: Path,
    reports: Mapping[str, TestSetReport],
    notes: Sequence[str],
    examples: Iterable[Example],
) -> None:
    """Write `folder`/index.html, with its images and audio beside it."""
    shown = []
    for number, example in enumerate(examples):
        plot_spectrograms(folder / f"{number}.png", example.waves, example.fs)
        audio = _write_clips(folder, number, example)
        shown.append({"id": example.id, "text": example.text, "audio": audio})
    source = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    template = import_extra("jinja2", "score").Template(source, autoescape=True)
    write_text(folder / "index.html", template.render(reports=reports, notes=notes, examples=shown))


def _write_clips(folder: Path, number: int, example: Example) -> list[tuple[str, str]]:
    """Write an example's audio, and return the name of each system with that of its file."""
    # All systems get the same gain, so that loudness does not sway a listener.
    peaks = [np.abs(wave).max() for wave in example.waves.values()]
    divisor = max(1.0, *peaks)
    files = []
    for index, (system, wave) in enumerate(example.waves.items()):
        name = f"{number}_{index}.wav"
        clip = wave[: PLOT_SECONDS * example.fs] / divisor
        write_audio(folder / name, clip, example.fs, "PCM_16")
        files.append((system, name))
    return files
