"""Writing a table from the scores of its experiments."""

from collections.abc import Mapping, Sequence

from espnet_cisbwe.metrics.comparison import Experiment, notes_on, shared_utterances
from espnet_cisbwe.metrics.report import label, markdown_table, with_interval
from espnet_cisbwe.metrics.scores import Measurement
from espnet_cisbwe.metrics.seeds import pool_seeds
from espnet_cisbwe.recipe.tables.design import PLAIN_CONDITION, Cell, Design
from espnet_cisbwe.wording import counted

# The systems that differ from model to model. Any other, such as the input, is shown once.
_OWN_SYSTEMS = ("output", "output_blurred", "text")
_SEED_NOTE = (
    "Each figure is a mean over the seeds. With more than one, its 95% interval also allows for "
    "how they differ."
)

# A row's scores: for each seed and each utterance, the measurements by metric.
Row = list[list[dict[str, Measurement]]]
# Each cell, with its experiment if that has been scored.
Scored = Sequence[tuple[Cell, Experiment | None]]


def table_markdown(design: Design, recipe: str, scored: Scored) -> str:
    """Return the whole table, with a section for each setting and condition."""
    text = f"# {design.title}\n\nRecipe: {recipe}. {_SEED_NOTE}\n"
    for setting in design.settings:
        for condition in design.conditions(setting):
            heading = setting if condition == PLAIN_CONDITION else f"{setting}, {condition}"
            section = [
                (cell, experiment)
                for cell, experiment in scored
                if (cell.setting, cell.condition) == (setting, condition)
            ]
            text += f"\n## {heading}\n\n{_section(design, section)}"
    return text


def _section(design: Design, scored: Scored) -> str:
    experiments = {cell.tag: experiment for cell, experiment in scored if experiment}
    if not experiments:
        return "Not run yet.\n"
    # Each experiment has a note that names its own weights.
    notes = [note for note in notes_on(experiments) if "Model: " not in note]
    missing = [cell.tag for cell, experiment in scored if experiment is None]
    if missing:
        notes.append(f"Not run yet: {', '.join(missing)}.")
    text = "".join(f"- {note}\n" for note in notes)

    for set_name in dict.fromkeys(name for found in experiments.values() for name in found.scores):
        tested = {tag: found.scores.get(set_name, {}) for tag, found in experiments.items()}
        utterances = shared_utterances(tested)
        text += f"\n### {set_name}: {counted(len(utterances), 'utterance')}\n\n"
        if any(len(scores) > len(utterances) for scores in tested.values()):
            text += "Only the utterances that all the experiments were tested on are counted.\n\n"
        if utterances:
            text += _table(design, _rows(scored, set_name, utterances))
    return text


def _rows(scored: Scored, set_name: str, utterances: Sequence[str]) -> dict[tuple[str, str], Row]:
    """Return each row by its model and its system. The model is empty for a shared system."""
    shared: dict[tuple[str, str], Row] = {}
    own: dict[tuple[str, str], Row] = {}
    for cell, experiment in scored:
        if experiment is None:
            continue
        scores = [experiment.scores[set_name][utterance] for utterance in utterances]
        for system in scores[0]:
            run = [utterance[system] for utterance in scores]
            if system in _OWN_SYSTEMS:
                own.setdefault((cell.model, system), []).append(run)
            else:
                shared.setdefault(("", system), [run])
    return shared | own


def _table(design: Design, rows: Mapping[tuple[str, str], Row]) -> str:
    metrics = list(dict.fromkeys(metric for row in rows.values() for metric in row[0][0]))
    lines = [["", *map(label, metrics)]]
    for key, row in rows.items():
        lines.append([_row_name(*key), *(_figure(metric, row) for metric in metrics)])
    for (model, system), row in rows.items():
        rival = design.rival(model) if model else None
        if rival and (rival, system) in rows:
            name = f"{_row_name(model, system)} - {_row_name(rival, system)}"
            lines.append([name, *(_figure(metric, row, rows[rival, system]) for metric in metrics)])
    return markdown_table(lines)


def _row_name(model: str, system: str) -> str:
    if not model:
        return f"*{system}*"
    return model if system == "output" else f"{model} ({system})"


def _figure(metric: str, row: Row, minus: Row | None = None) -> str:
    """Return a cell of the table, which says so if it rests on only some of the utterances."""

    def runs(scores: Row) -> list[list[Measurement]]:
        return [[utterance.get(metric, "not scored") for utterance in run] for run in scores]

    if metric not in row[0][0]:
        return ""
    estimate = pool_seeds(runs(row), runs(minus) if minus else None)
    figure = with_interval(estimate, "+" if minus else "")
    if estimate and estimate.utterances < len(row[0]):
        figure += f" on {estimate.utterances}"
    return figure
