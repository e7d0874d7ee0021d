"""Tables of scores, in Markdown for people and in JSON and CSV for programs."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from espnet_cisbwe.io.files import write_json, write_text
from espnet_cisbwe.io.tables import spreadsheet_text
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
    """Return a metric's heading in a table, which says which way is better."""
    return _LABELS.get(metric, metric)


def with_interval(estimate: Estimate | None, sign: str = "") -> str:
    """Format an estimate as "value [low, high]". A `sign` of "+" marks positive numbers too."""
    if estimate is None:
        return "missing"
    style = f"{sign}.3f"
    if estimate.utterances == 1:
        return f"{estimate.value:{style}}"
    return f"{estimate.value:{style}} [{estimate.low:{style}}, {estimate.high:{style}}]"


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    """Format rows of cells as a Markdown table, whose header is the first row."""
    header, *body = rows
    rule = ["---"] * len(header)
    text = ""
    for row in header, rule, *body:
        cells = [cell.replace("|", r"\|") for cell in row]
        text += f"| {' | '.join(cells)} |\n"
    return text


class TestSetReport:
    """The scores of one test set, pooled over its utterances.

    Args:
        utterances: The scores of each utterance, by its id.
        comparisons: Pairs of systems, of which the table shows the second less the first. By
            default it compares the first two systems, such as "input" and "output".
        details: Further columns of scores.csv, by utterance, by system and then by heading.

    Attributes:
        pooled: The estimates by system and then by metric. A system need not have every metric.
    """

    __test__ = False  # Despite its name, pytest must not collect this class.

    def __init__(
        self,
        utterances: Mapping[str, Scores],
        comparisons: Sequence[tuple[str, str]] = (),
        details: Mapping[str, Mapping[str, Mapping[str, object]]] | None = None,
    ) -> None:
        self.utterances = utterances
        self.details = details
        first = next(iter(utterances.values()))
        self.systems = list(first)
        self.comparisons = comparisons or list(pairwise(self.systems[:2]))
        self.metrics: list[str] = []
        self.pooled: dict[str, dict[str, Estimate | None]] = {}
        for system, metrics in first.items():
            self.metrics += [metric for metric in metrics if metric not in self.metrics]
            self.pooled[system] = {metric: pool(self.column(system, metric)) for metric in metrics}

    def size(self) -> str:
        """Return the set's size for a heading, such as "12 utterances"."""
        return counted(len(self.utterances), "utterance")

    def column(self, system: str, metric: str) -> list[Measurement]:
        """Return every utterance's measurement of one system by one metric."""
        return [scores[system][metric] for scores in self.utterances.values()]

    def means(self) -> dict[str, dict[str, float]]:
        """Return the pooled values by system and then by metric, without those that are missing."""
        return {
            system: {metric: estimate.value for metric, estimate in pooled.items() if estimate}
            for system, pooled in self.pooled.items()
        }

    def table(self) -> list[list[str]]:
        """Return a header, and for each metric a row of its estimates and their difference."""
        differences = [f"{after} - {before}" for before, after in self.comparisons]
        rows = [["", *self.systems, *differences]]
        for metric in self.metrics:
            row = [label(metric)]
            for estimates in self.pooled.values():
                row.append(with_interval(estimates[metric]) if metric in estimates else "")
            row += [self._difference(metric, *pair) for pair in self.comparisons]
            rows.append(row)
        return rows

    def _difference(self, metric: str, before: str, after: str) -> str:
        """Return the cell for a paired difference, which is empty unless both have the metric."""
        if metric not in self.pooled[before] or metric not in self.pooled[after]:
            return ""
        change = pool(self.column(after, metric), minus=self.column(before, metric))
        return with_interval(change, "+")

    def missing(self) -> list[str]:
        """Return a line for each reason why some utterances have no measurement."""
        total = len(self.utterances)
        lines = []
        for system, metrics in self.pooled.items():
            for metric in metrics:
                for reason, count in reasons_missing(self.column(system, metric)).items():
                    lines.append(
                        f"{metric} of {system} is missing for {count} of {total}: {reason}"
                    )
        return lines

    def rows(self) -> Iterable[dict[str, object]]:
        """Yield, for each utterance and system, their names, their scores and their details."""
        for utterance, systems in self.utterances.items():
            for system, scores in systems.items():
                values = {metric: _value(scores.get(metric, "")) for metric in self.metrics}
                details = self.details[utterance][system] if self.details else {}
                yield {"utterance": utterance, "system": system, **values, **details}


def _value(measurement: Measurement) -> float | str:
    """Return a measurement as one number, or as an empty cell if it is missing."""
    if isinstance(measurement, str):
        return ""
    total, count = measurement
    return total / count


def _results_markdown(reports: Mapping[str, TestSetReport], notes: Sequence[str]) -> str:
    text = "# Results\n\n"
    text += "".join(f"- {note}\n" for note in notes)
    for name, report in reports.items():
        text += f"\n## {name}: {report.size()}\n\n"
        text += markdown_table(report.table()) + "\n"
        text += "".join(f"- {line}\n" for line in report.missing())
    return text.rstrip()


def _scores_csv(reports: Mapping[str, TestSetReport]) -> str:
    sheet = io.StringIO()
    rows = [{"set": name, **row} for name, report in reports.items() for row in report.rows()]
    headings = dict.fromkeys(heading for row in rows for heading in row)
    writer = csv.DictWriter(sheet, headings, lineterminator="\n")
    writer.writeheader()
    for row in rows:
        writer.writerow({heading: spreadsheet_text(cell) for heading, cell in row.items()})
    return sheet.getvalue()


def write_reports(folder: Path, reports: Mapping[str, TestSetReport], notes: Sequence[str]) -> str:
    """Write an experiment's scores, and return the text of RESULTS.md.

    RESULTS.md and results.json hold the pooled values. scores.csv and scores.json hold those of
    each utterance.

    Args:
        folder: The experiment's folder.
        reports: The report of each test set, by the set's name.
        notes: Sentences for the head of RESULTS.md.
    """
    text = _results_markdown(reports, notes)
    utterances = {name: report.utterances for name, report in reports.items()}
    write_text(folder / "scores.csv", _scores_csv(reports))
    write_json(folder / "scores.json", utterances)
    write_text(folder / "RESULTS.md", text + "\n")
    write_json(folder / "results.json", {name: report.means() for name, report in reports.items()})
    return text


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
            cells = [with_interval(change, "+") for change in changes]
            rows.append([f"{after} - {before}", *cells])
    return markdown_table(rows)
