"""A page for looking and listening, with a blind A/B test."""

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
    """One utterance, as waves (samples,) by system. The A/B test plays the first two."""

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
        # One gain for all, so that loudness does not sway a listener.
        peak = max(1.0, *(np.abs(wave).max() for wave in example.waves.values()))
        files = {system: f"{number}_{i}.wav" for i, system in enumerate(example.waves)}
        for system, wave in example.waves.items():
            clip = wave[: PLOT_SECONDS * example.fs] / peak
            write_audio(folder / files[system], clip, example.fs, "PCM_16")
        shown.append({"id": example.id, "text": example.text, "audio": list(files.items())})
    source = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    template = import_extra("jinja2", "score").Template(source, autoescape=True)
    write_text(folder / "index.html", template.render(reports=reports, notes=notes, examples=shown))
