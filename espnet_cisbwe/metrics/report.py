"""Tables of scores: results.json, RESULTS.md, and a row for each utterance."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from espnet_cisbwe.io.files import write_json, write_text
from espnet_cisbwe.metrics.scores import Estimate, Measurement, Scores, pool, reasons_missing
from espnet_cisbwe.wording import counted

_LABELS = {
    "lsd": "LSD ↓",
    "pesq": "PESQ ↑",
    "stoi": "STOI ↑",
    "si_sdr": "SI-SDR ↑",
    "si_snr": "SI-SNR ↑",
    "nisqa": "NISQA-MOS ↑",
    "visqol": "ViSQOL ↑",
    "level": "Level, dB (0 is best)",
    "wer": "WER ↓",
    "cer": "CER ↓",
    "mel_l1": "Mel L1 ↓",
    "ssim": "SSIM ↑",
    "phone_accuracy": "Phone accuracy ↑",
}


def label(metric: str) -> str:
    return _LABELS.get(metric, metric)


def with_interval(estimate: Estimate | None, sign: str = "") -> str:
    if estimate is None:
        return "missing"
    value, low, high = (f"{x:{sign}.3f}" for x in estimate[:3])
    return f"{value} [{low}, {high}]" if estimate.utterances > 1 else value


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    lines = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    return "".join(
        "| " + " | ".join(c.replace("|", r"\|") for c in line) + " |\n" for line in lines
    )


class TestSetReport:
    """The scores of one test set. Its first two systems are also compared pair by pair."""

    __test__ = False

    def __init__(self, utterances: Mapping[str, Scores]) -> None:
        self.utterances = utterances
        first = next(iter(utterances.values()))
        self.systems = list(first)
        self.metrics = list(dict.fromkeys(m for scores in first.values() for m in scores))
        self.pooled = {
            system: {metric: pool(self.column(system, metric)) for metric in first[system]}
            for system in first
        }

    def size(self) -> str:
        """Return the number of utterances in words, for a heading."""
        return counted(len(self.utterances), "utterance")

    def column(self, system: str, metric: str) -> list[Measurement]:
        return [scores[system][metric] for scores in self.utterances.values()]

    def means(self) -> dict[str, dict[str, float]]:
        return {
            system: {metric: estimate.value for metric, estimate in pooled.items() if estimate}
            for system, pooled in self.pooled.items()
        }

    def table(self) -> list[list[str]]:
        before, after = self.systems[:2]
        rows = [["", *self.systems, f"{after} - {before}"]]
        for metric in self.metrics:
            cells = [with_interval(p[metric]) if metric in p else "" for p in self.pooled.values()]
            change = ""
            if all(cells[:2]):
                paired = pool(self.column(after, metric), self.column(before, metric))
                change = with_interval(paired, "+")
            rows.append([label(metric), *cells, change])
        return rows

    def missing(self) -> list[str]:
        return [
            f"{metric} of {system} is missing for {count} of {len(self.utterances)}: {reason}"
            for system, pooled in self.pooled.items()
            for metric in pooled
            for reason, count in reasons_missing(self.column(system, metric)).items()
        ]

    def rows(self) -> Iterable[list[object]]:
        for utterance, systems in self.utterances.items():
            for system, scores in systems.items():
                found = (scores.get(metric, "") for metric in self.metrics)
                yield [
                    utterance,
                    system,
                    *("" if isinstance(s, str) else s[0] / s[1] for s in found),
                ]


def _as_text(cell: object) -> object:
    """Stops a spreadsheet from running a user's text as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@")) else cell


def write_reports(folder: Path, reports: Mapping[str, TestSetReport], notes: Sequence[str]) -> str:
    """Write the files, and return the text of RESULTS.md."""
    text = "# Results\n\n" + "".join(f"- {note}\n" for note in notes)
    sheet = io.StringIO()
    writer = csv.writer(sheet, lineterminator="\n")
    writer.writerow(["set", "utterance", "system", *next(iter(reports.values())).metrics])
    for name, report in reports.items():
        text += f"\n## {name}: {report.size()}\n\n"
        text += markdown_table(report.table()) + "\n"
        text += "".join(f"- {line}\n" for line in report.missing())
        writer.writerows(map(_as_text, [name, *row]) for row in report.rows())
    write_text(folder / "scores.csv", sheet.getvalue())
    write_json(
        folder / "scores.json", {name: report.utterances for name, report in reports.items()}
    )
    write_text(folder / "RESULTS.md", text.rstrip() + "\n")
    write_json(folder / "results.json", {name: report.means() for name, report in reports.items()})
    return text.rstrip()


def comparison_table(
    systems: Mapping[str, Sequence[Mapping[str, Measurement]]],
    metrics: Sequence[str],
    every_pair: bool = False,
) -> str:
    """Return a Markdown table with a row for each system, and then rows of paired differences.

    Args:
        systems: For each system, the scores of each utterance by metric. All systems must list
            the same utterances in the same order.
        metrics: The table's columns.
        every_pair: Compare each system with every earlier one, instead of only with the first.
    """

    def column(system: str, metric: str) -> list[Measurement]:
        return [scores.get(metric, "not scored") for scores in systems[system]]

    rows = [["", *map(label, metrics)]]
    names = list(systems)
    for name in names:
        estimates = [pool(column(name, metric)) for metric in metrics]
        rows.append([name, *map(with_interval, estimates)])
    for position, after in enumerate(names[1:], 1):
        earlier = names[:position] if every_pair else names[:1]
        for before in earlier:
            changes = [pool(column(after, metric), column(before, metric)) for metric in metrics]
            rows.append([f"{after} - {before}", *(with_interval(c, "+") for c in changes)])
    return markdown_table(rows)
