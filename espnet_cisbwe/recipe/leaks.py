"""Finding recordings that would be both learnt from and tested on.

A recording belongs to the first of train, valid and the test sets that has it. It is the later
copy that is reported, so that adding a test set never changes what a model is trained on. Test
sets may share recordings with each other.

Each function maps the label of a later copy to the label of its original.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from espnet_cisbwe.recipe.records import Dumped, in_set
from espnet_cisbwe.recipe.run import TRAINING_SETS
from espnet_cisbwe.recipe.signatures import find_matches

# Neighbouring segments often share a little padding.
_HARMLESS_OVERLAP_SECONDS = 0.25


class Stretch(NamedTuple):
    """A part of a file, from `start` to `end` in seconds."""

    file: str
    start: float
    end: float


def exact_copies(suspects: Sequence[Dumped], records: Sequence[Dumped]) -> dict[str, str]:
    """Find the `suspects` whose dumped content equals that of one of the `records`."""
    leaks = {}
    for later, earlier in _rounds(suspects, records):
        originals = {record.content: record.label for record in earlier}
        for record in later:
            if record.content in originals:
                leaks[record.label] = originals[record.content]
    return leaks


def similar_recordings(
    records: Sequence[Dumped], signatures: Mapping[str, Mapping[str, str]]
) -> dict[str, str]:
    """Find the records that share a stream with another, in any format.

    Args:
        records: The utterances of all sets.
        signatures: The signature of each stream, by the record's label and the stream's name.
    """
    streams = sorted({stream for by_stream in signatures.values() for stream in by_stream})
    leaks = {}
    for stream in streams:
        signed = [record for record in records if stream in signatures[record.label]]
        for later, earlier in _rounds(signed, signed):
            matches = find_matches(
                [signatures[record.label][stream] for record in later],
                [signatures[record.label][stream] for record in earlier],
            )
            for copy, original in matches.items():
                leaks[later[copy].label] = earlier[original].label
    return leaks


def overlapping_stretches(
    suspects: Sequence[Dumped],
    records: Sequence[Dumped],
    stretches: Mapping[tuple[str, str], Stretch],
) -> dict[str, str]:
    """Find the `suspects` that are cut from the same part of a file as one of the `records`.

    Args:
        suspects: The utterances that may be reported.
        records: The utterances of all sets.
        stretches: Where each utterance lies, by its set and its id.
    """
    leaks = {}
    for later, earlier in _rounds(suspects, records):
        by_file = defaultdict(list)
        for record in earlier:
            stretch = stretches[record.set, record.id]
            by_file[stretch.file].append((stretch, record.label))
        for record in later:
            stretch = stretches[record.set, record.id]
            for other, label in by_file[stretch.file]:
                overlap = min(stretch.end, other.end) - max(stretch.start, other.start)
                if overlap > _HARMLESS_OVERLAP_SECONDS:
                    leaks[record.label] = label
    return leaks


def _rounds(
    suspects: Sequence[Dumped], records: Sequence[Dumped]
) -> Iterator[tuple[list[Dumped], list[Dumped]]]:
    """Yield groups of suspects, each with the records that it must not repeat.

    Valid is checked against train, and then the test sets are checked against both.
    """
    train = in_set(records, "train")
    yield in_set(suspects, "valid"), train
    tested = [record for record in suspects if record.set not in TRAINING_SETS]
    yield tested, in_set(records, "valid") + train
