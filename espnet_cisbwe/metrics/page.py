"""An experiment's web page of scores, spectrograms and audio players."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from espnet_cisbwe.io.audio_output import write_audio
from espnet_cisbwe.io.files import write_text
from espnet_cisbwe.metrics import explanations, plot
from espnet_cisbwe.metrics.listening.blinding import make_test
from espnet_cisbwe.metrics.rendering import render
from espnet_cisbwe.metrics.report import TestSetReport, label, with_interval
from espnet_cisbwe.metrics.scores import Estimate
from espnet_cisbwe.metrics.verdicts import judge_change

_LISTENING_PAGE = "listening.html"


@dataclass
class Example:
    """One utterance to show on the page.

    Attributes:
        id: Its name, which no other example may have.
        waves: Each system's audio, (samples,).
        marks: What the audio of each synthetic system says about how it was made.
    """

    id: str
    text: str | None
    waves: Mapping[str, np.ndarray]
    fs: int
    marks: Mapping[str, str | None] = field(default_factory=dict)


@dataclass
class _Cell:
    """One figure of a table. The interval and the verdict may be empty."""

    value: str = ""
    interval: str = ""
    verdict: str = ""


def write_page(
    folder: Path,
    name: str,
    reports: Mapping[str, TestSetReport],
    notes: Sequence[str],
    examples: Iterable[Example],
) -> None:
    """Write `folder`/index.html with its images and audio, and a listening test of the examples.

    Args:
        name: The experiment's name.
    """
    examples = list(examples)
    systems = list(examples[0].waves)
    compared = next(iter(reports.values())).comparisons
    pairs = [pair for pair in compared if set(pair) <= set(systems)]
    if not pairs:
        # Silent speech's baseline has no sound, so its output is heard against the next system.
        pairs = [(systems[1], systems[0])]
    test = make_test({each.id: each.waves for each in examples}, examples[0].fs, pairs)
    test.write(folder / _LISTENING_PAGE)

    scored = [system for report in reports.values() for system in report.systems]
    html = render(
        "results.html",
        name=name,
        notes=notes,
        systems=dict.fromkeys([*scored, *systems]),
        tables=[_table(set_name, report) for set_name, report in reports.items()],
        examples=[_write_example(folder, number, each) for number, each in enumerate(examples)],
        listening_page=_LISTENING_PAGE,
        explanations=explanations,
        label=label,
        range_db=plot.RANGE_DB,
        colours=plot.scale_colours(),
    )
    write_text(folder / "index.html", html)


def _cell(estimate: Estimate | None, sign: str = "", verdict: str = "") -> _Cell:
    value, _, interval = with_interval(estimate, sign).partition(" ")
    return _Cell(value, interval, verdict)


def _table(name: str, report: TestSetReport) -> dict[str, object]:
    """Lay out a test set, with a row for each metric and a column for each system and change."""
    rows = {}
    for metric in report.metrics:
        cells = []
        for estimates in report.pooled.values():
            cells.append(_cell(estimates[metric]) if metric in estimates else _Cell())
        for pair in report.comparisons:
            if all(metric in report.pooled[system] for system in pair):
                before, after = (report.column(system, metric) for system in pair)
                change, verdict = judge_change(metric, before, after)
                cells.append(_cell(change, "+", verdict if change else ""))
            else:
                cells.append(_Cell())
        rows[metric] = cells
    changes = [f"{after} - {before}" for before, after in report.comparisons]
    return {
        "heading": f"{name}: {report.size()}",
        "columns": [*report.systems, *changes],
        "rows": rows,
        "missing": report.missing(),
    }


def _write_example(folder: Path, number: int, example: Example) -> dict[str, object]:
    """Write an example's audio and spectrograms, and return what the page says about them."""
    # All systems get the same gain, so that their levels can be compared.
    peaks = [np.abs(wave).max() for wave in example.waves.values()]
    divisor = max(1.0, *peaks)
    length = plot.PLOT_SECONDS * example.fs
    clips = {system: wave[:length] / divisor for system, wave in example.waves.items()}
    pictures = plot.spectrogram_pictures(clips, example.fs)
    panels = []
    for index, (system, clip) in enumerate(clips.items()):
        stem = f"{number}_{index}"
        write_audio(folder / f"{stem}.wav", clip, example.fs, "PCM_16", example.marks.get(system))
        pictures[system].save(folder / f"{stem}.png")
        panels.append({"system": system, "stem": stem, "seconds": len(clip) / example.fs})
    return {"id": example.id, "text": example.text, "khz": example.fs / 2000, "panels": panels}
