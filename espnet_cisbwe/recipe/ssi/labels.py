"""The part of stage 4 that labels every frame, from the dump and the corpus's files about words."""

import math
import sys
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from safetensors import safe_open

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.alignments import Interval, read_ctm, read_word_tier
from espnet_cisbwe.io.files import file_digest, read_text
from espnet_cisbwe.recipe.corpus import GRAMMAR_FILE, LEXICON_FILE, WORD_TIMES_FILE
from espnet_cisbwe.recipe.records import Record, in_set
from espnet_cisbwe.recipe.run import TRAINING_SETS, Run
from espnet_cisbwe.recipe.ssi.data import DumpedTake, SSIDump, SSIFilter
from espnet_cisbwe.recipe.stage import MOST_SHOWN
from espnet_cisbwe.ssi.phones import SILENCE, is_pause
from espnet_cisbwe.ssi.takes import Take
from espnet_cisbwe.ssi.words.aligner import Sentence
from espnet_cisbwe.ssi.words.grammar import parse_grammar
from espnet_cisbwe.ssi.words.labelling import Labelling, LabelSettings, label_corpus
from espnet_cisbwe.ssi.words.lexicon import Lexicon, words_of
from espnet_cisbwe.ssi.words.states import Span, States, runs
from espnet_cisbwe.ssi.words.vocabulary import Vocabulary, learn_vocabulary
from espnet_cisbwe.wording import counted, sentence_key


def word_file_digests(data: Path) -> dict[str, str]:
    """Return a digest of each file in the data folder that the labels or the vocabulary read."""
    paths = [data / name for name in (LEXICON_FILE, WORD_TIMES_FILE, GRAMMAR_FILE)]
    return {path.name: file_digest(path) for path in paths if path.exists()}


def without_test_sentences(run: Run, set_name: str) -> list[DumpedTake]:
    """Return the takes of a set that have a transcript, unless a test set has the same one."""
    kept = run.stage(SSIFilter).result
    tested = {sentence_key(one.text or "") for one in kept if one.set not in TRAINING_SETS}
    takes = in_set(kept, set_name)
    return [take for take in takes if take.text and sentence_key(take.text) not in tested]


class CorpusLabels:
    """The labels of the training and validation takes, and the vocabulary that goes with them."""

    def __init__(self, run: Run, settings: LabelSettings) -> None:
        self._run = run
        self._settings = settings
        self._dump = run.stage(SSIDump)
        self._takes = {name: in_set(run.stage(SSIFilter).result, name) for name in TRAINING_SETS}
        self._mismatched: list[str] = []

    @cached_property
    def states(self) -> States:
        """The classes that the network will learn."""
        return States(self._labelling.units, self._settings.states)

    def table(self, set_name: str) -> dict[str, str]:
        """Return the state of each frame of each take, as numbers with spaces between them."""
        table = {}
        for take in self._takes[set_name]:
            frames = self._sentences[set_name][take.label].frames
            labels = self.states.labels(self._labelling.spans[take.label], frames)
            table[take.id] = " ".join(map(str, labels))
        return table

    def vocabulary(self) -> Vocabulary | None:
        """Return what the model will know about words, or None if no frame has a label."""
        grammar_file = self._run.data / GRAMMAR_FILE
        grammar = read_text(grammar_file) if grammar_file.exists() else ""
        if grammar:
            parse_grammar(grammar, str(grammar_file))  # A mistake is best found before training.
        spans = [span for key in self._sentences["train"] for span in self._labelling.spans[key]]
        if not spans:
            return None
        # A sentence that was recorded many times is no likelier to be said.
        takes = without_test_sentences(self._run, "train")
        sentences = {tuple(words_of(take.text or "")) for take in takes}
        return learn_vocabulary(self._labelling, self.states, spans, sentences, grammar)

    def report(self) -> None:
        """Say how the takes were labelled, and name those that were not."""
        labelling = self._labelling
        print(
            f"labels: {len(labelling.units) - 1} {labelling.kind} in "
            f"{counted(len(self.states.classes), 'state')}; aligned "
            f"{counted(len(labelling.aligned), 'take')} automatically"
        )
        _warn(self._mismatched, "the word alignment does not fit the transcript, and is not used")
        unlabelled = [key for key, spans in labelling.spans.items() if not spans]
        _warn(unlabelled, "with no alignment, only the mels are learnt")
        sentences = self._sentences["train"] | self._sentences["valid"]
        words = {word for key in unlabelled for word in sentences[key].words}
        unknown = sorted(word for word in words if not labelling.lexicon.pronunciations(word))
        if unknown and labelling.kind == "phones":
            print(
                f"warning: to have them aligned, give {self._run.data / LEXICON_FILE} the phones "
                f"of {counted(len(unknown), 'word')}: {' '.join(unknown[:MOST_SHOWN])}",
                file=sys.stderr,
            )

    @cached_property
    def _labelling(self) -> Labelling:
        training = self._sentences["train"]
        phones = self._dump.phones
        dictionary = None
        path = self._run.data / LEXICON_FILE
        if path.exists():
            has_phone_set = (self._run.data / "phones.txt").exists()
            if has_phone_set or any(sentence.unit_spans for sentence in training.values()):
                dictionary = Lexicon.read(path, phones)
            else:
                dictionary = Lexicon.read(path)
                phones = [SILENCE, *dictionary.units]
        kind = self._settings.units
        return label_corpus(kind, training, self._sentences["valid"], phones, dictionary)

    @cached_property
    def _sentences(self) -> dict[str, dict[str, Sentence]]:
        """What each take is to learn, by its set and then by its label."""
        sentences: dict[str, dict[str, Sentence]] = {}
        for name, records in self._takes.items():
            listed = {take.id: take for take in self._dump.listed[name]}
            sentences[name] = {one.label: self._sentence(one, listed[one.id]) for one in records}
        return sentences

    def _sentence(self, record: DumpedTake, take: Take) -> Sentence:
        phones = self._load(record, "phones")
        words = words_of(record.text or "")
        frame_rate = self._dump.preparation.mel.frame_rate
        spans = _word_spans(self._word_times(take), len(phones), frame_rate)
        if spans and [span.name for span in spans] != words:
            self._mismatched.append(record.label)
            spans = []
        load_mel = partial(self._load, record, "mel")
        return Sentence(words, len(phones), load_mel, spans, runs(phones, self._dump.phones))

    def _load(self, record: Record, name: str) -> np.ndarray:
        with safe_open(self._dump.path(record), "numpy") as take:
            return take.get_tensor(name)

    def _word_times(self, take: Take) -> Sequence[Interval]:
        if take.audio in self._times_by_audio:
            return self._times_by_audio[take.audio]
        # A dump stays usable when its corpus has gone.
        if take.textgrid and Path(take.textgrid).exists():
            return read_word_tier(Path(take.textgrid))
        return []

    @cached_property
    def _times_by_audio(self) -> Mapping[str, Sequence[Interval]]:
        """The corpus's table of words. A silent take finds its partner's by their shared audio."""
        path = self._run.data / WORD_TIMES_FILE
        if not path.exists():
            return {}
        times = read_ctm(path)
        takes = [take for listed in self._dump.listed.values() for take in listed]
        voiced = [take for take in takes if not take.silent]
        found = {take.audio: times[take.id] for take in voiced if take.id in times}
        if not found:
            raise InputError(f"{path} names no voiced take of {self._run.data}")
        return found


def _word_spans(times: Sequence[Interval], frames: int, frame_rate: float) -> list[Span]:
    """Give each word the frames whose centres it covers. A word that gets none is left out."""
    spans = []
    reached = 0
    for start, end, label in times:
        first = max(reached, math.ceil(start * frame_rate - 0.5))
        stop = min(frames, max(first + 1, math.ceil(end * frame_rate - 0.5)))
        if first < stop and not is_pause(label):
            spans.append(Span(" ".join(words_of(label)), first, stop))
            reached = stop
    return spans


def _warn(takes: Sequence[str], problem: str) -> None:
    if takes:
        named = " ".join(takes[:MOST_SHOWN])
        print(f"warning: {problem} for {counted(len(takes), 'take')}: {named}", file=sys.stderr)
