"""Pooling the answers of many listeners into tables, with intervals."""

from collections.abc import Sequence

import numpy as np

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.metrics.listening.answers import NO_PREFERENCE, UNPLAYABLE, Answers
from espnet_cisbwe.metrics.listening.key import Key
from espnet_cisbwe.metrics.report import markdown_table, with_interval
from espnet_cisbwe.metrics.scores import Estimate
from espnet_cisbwe.metrics.verdicts import student_factor, verdict
from espnet_cisbwe.wording import counted

# Five utterances all favour the same system once in 16 times by chance alone.
_FEWEST_UTTERANCES = 6
# A vote for the rival is 1, and one for the baseline is 0.
_EVEN = 0.5


def crossed_mean(table: np.ndarray) -> Estimate | None:
    """Return the mean of (listeners, utterances), in which NaN stands for no answer.

    Answers are not independent: a listener may be harsh, and an utterance hard. The variance of
    the mean is therefore found with the answers clustered by listener and by utterance, and the
    two are added. That counts the answers' own noise twice, which errs on the wide side.
    """
    answered = ~np.isnan(table)
    if not answered.any():
        return None
    mean = float(table[answered].mean())
    shares_of_error = np.where(answered, table - mean, 0) / answered.sum()
    squared_margin = 0.0
    for axis in 0, 1:
        clusters = int(answered.any(axis).sum())
        if clusters > 1:
            variance = np.square(shares_of_error.sum(axis)).sum() * clusters / (clusters - 1)
            squared_margin += student_factor(clusters) ** 2 * variance
    margin = float(np.sqrt(squared_margin))
    return Estimate(mean, mean - margin, mean + margin, int(answered.any(0).sum()))


def pooled_report(key: Key, listeners: Sequence[Answers], notes: Sequence[str]) -> str:
    """Return Markdown with the opinion scores and the preferences, under these `notes`."""
    ratings = {system: _table(key, listeners, [system]) for system in key.systems}
    votes = {pair: _table(key, listeners, pair) for pair in key.pairs}
    sections = ""
    if any(map(_count, ratings.values())):
        sections += "\n## Opinion scores, from 1 (bad) to 5 (excellent)\n\n"
        sections += _ratings_table(ratings, key.pairs)
    if any(map(_count, votes.values())):
        sections += "\n## Preferences\n\n" + _votes_table(votes)
    if not sections:
        raise InputError("these files hold no rating and no preference")
    utterances = counted(len(_utterances(key)), "utterance")
    head = f"# Listening test: {counted(len(listeners), 'listener')}, {utterances}\n\n"
    head += "".join(f"- {note}\n" for note in [*_notes(key, listeners), *notes])
    return (head + sections).rstrip()


def _utterances(key: Key) -> list[str]:
    return list(dict.fromkeys(trial.utterance for trial in key.trials.values()))


def _count(table: np.ndarray) -> int:
    return int(np.isfinite(table).sum())


def _table(key: Key, listeners: Sequence[Answers], systems: Sequence[str]) -> np.ndarray:
    """Return one system's ratings, or the votes for the second of two: (listeners, utterances)."""
    utterances = _utterances(key)
    table = np.full((len(listeners), len(utterances)), np.nan)
    for row, answers in zip(table, listeners, strict=True):
        for name, choice in answers.choices.items():
            trial = key.trials[name]
            if set(trial.clips.values()) != set(systems) or choice == UNPLAYABLE:
                continue
            column = utterances.index(trial.utterance)
            if len(systems) == 1:
                row[column] = int(choice)
            elif choice == NO_PREFERENCE:
                row[column] = _EVEN
            else:
                row[column] = trial.clips[choice] == systems[1]
    return table


def _within(estimate: Estimate | None, lowest: float, highest: float) -> Estimate | None:
    """Cut an interval off at the ends of its scale."""
    if estimate is None:
        return None
    return estimate._replace(low=max(estimate.low, lowest), high=min(estimate.high, highest))


def _verdict(estimate: Estimate | None, even: float) -> str:
    """Judge an estimate. Answers that all agree have an interval of no width, however few."""
    is_enough = estimate is not None and estimate.utterances >= _FEWEST_UTTERANCES
    return verdict(estimate if is_enough else None, even)


def _ratings_table(ratings: dict[str, np.ndarray], pairs: Sequence[tuple[str, str]]) -> str:
    rows = [["", "MOS", "ratings", "verdict"]]
    for system, table in ratings.items():
        mean = _within(crossed_mean(table), 1, 5)
        rows.append([system, with_interval(mean), str(_count(table)), ""])
    for baseline, rival in pairs:
        changes = ratings[rival] - ratings[baseline]
        change = _within(crossed_mean(changes), -4, 4)
        cells = [with_interval(change, "+"), str(_count(changes)), _verdict(change, even=0)]
        rows.append([f"{rival} - {baseline}", *cells])
    return markdown_table(rows)


def _votes_table(votes: dict[tuple[str, str], np.ndarray]) -> str:
    rows = [["", "won", "tied", "lost", "share, with a tie as half", "verdict"]]
    for (baseline, rival), table in votes.items():
        counts = [str(np.sum(table == vote)) for vote in (1, _EVEN, 0)]
        share = _within(crossed_mean(table), 0, 1)
        cells = [*counts, with_interval(share), _verdict(share, even=_EVEN)]
        rows.append([f"{rival} against {baseline}", *cells])
    return markdown_table(rows)


def _notes(key: Key, listeners: Sequence[Answers]) -> list[str]:
    if len(listeners) == 1:
        notes = ["Brackets hold 95% intervals over utterances. Other listeners may disagree."]
    else:
        notes = ["Brackets hold 95% intervals over both listeners and utterances."]
    for answers in listeners:
        choices = list(answers.choices.values())
        if len(choices) < len(key.trials):
            notes.append(f"{answers.path} answers only {len(choices)} of {len(key.trials)} trials.")
        if UNPLAYABLE in choices:
            unplayable = counted(choices.count(UNPLAYABLE), "trial")
            notes.append(f"{answers.path} leaves out {unplayable} whose audio would not play.")
    return notes
