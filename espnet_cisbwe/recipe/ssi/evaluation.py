"""Stage 6 of silent speech."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from safetensors.numpy import load_file

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.audio_output import write_audio, write_blocks
from espnet_cisbwe.io.kaldi import write_table
from espnet_cisbwe.io.marks import make_mark
from espnet_cisbwe.io.provenance import SYNTHETIC_SPEECH, VOCODED_SPEECH, output_mark
from espnet_cisbwe.recipe.corpus import WORD_LIST_FILE
from espnet_cisbwe.recipe.decoding import Infer
from espnet_cisbwe.recipe.records import Record, in_set
from espnet_cisbwe.recipe.ssi.data import DumpedTake, SSIDump, write_arrays
from espnet_cisbwe.recipe.ssi.finetuning import require_hiftnet
from espnet_cisbwe.recipe.ssi.labels import without_test_sentences
from espnet_cisbwe.recipe.ssi.predicting import load_synthesizer, streams_of
from espnet_cisbwe.ssi.words.grammar import read_grammar
from espnet_cisbwe.ssi.words.language import Language
from espnet_cisbwe.ssi.words.lexicon import Lexicon, read_phrases, words_of
from espnet_cisbwe.ssi.words.tuning import Trial, save_weights, saved_weights, tune
from espnet_cisbwe.vocoder.hiftnet_files import find_chosen_vocoder
from espnet_cisbwe.wording import counted

if TYPE_CHECKING:
    from espnet_cisbwe.inference.synthesizer import SilentSpeechSynthesizer

# Two weights need no more takes than this, and a neural language model is slow.
_MOST_TUNING_TAKES = 50
_CTC_SEARCH = "with its CTC head"


@dataclass(frozen=True)
class SynthesisedTake(DumpedTake):
    """A test take that has been turned into speech.

    Attributes:
        hypothesis: The words that the model read, if it knows any.
        vocoder: The name of the vocoder that made the audio.
        search: What the words were chosen from, for the report.
    """

    hypothesis: str | None
    vocoder: str
    search: str = _CTC_SEARCH


class SSIInfer(Infer[DumpedTake, SynthesisedTake]):
    """Predicts each take's mels, and vocodes both those and the true mels."""

    title = "infer and vocode"
    record_type = SynthesisedTake
    systems = ("output", "vocoded_reference")

    def prediction_path(self, record: Record) -> Path:
        """Return the file of a take's predicted mels and phones."""
        return self.path(record, "mel", ".safetensors")

    def check(self) -> None:
        """Read the user's files now, so that a bad one is reported before training."""
        language = Language.from_options(self.run.options)
        if language.grammar:
            read_grammar(Path(language.grammar))
        if language.lexicon:
            Lexicon.read(Path(language.lexicon))
        for path in filter(None, (language.words, language.phrases)):
            read_phrases(Path(path))
        options = self.run.options
        if options.finetune_vocoder:
            require_hiftnet(options.vocoder)
        elif options.vocoder.startswith("hiftnet"):
            mel = self.run.stage(SSIDump).preparation.mel
            find_chosen_vocoder(options.vocoder, options.vocoder_file, mel)

    @cached_property
    def language(self) -> Language:
        """What may be said. The corpus's word list and language model fill in for the options."""
        language = Language.from_options(self.run.options)
        if language.phrases or language.grammar or not self._has_vocabulary:
            return language
        word_list = self.run.data / WORD_LIST_FILE
        if language.words is None and word_list.exists():
            language = replace(language, words=word_list)
        model = language.language_model or self.run.options.corpus_language_model
        return replace(language, language_model=model)

    def begin(self) -> None:
        """Before the jobs start, also tune the search on the validation takes."""
        _ = self._vocoder_file  # A missing one is refused before the earlier output is deleted.
        if not (self._has_vocabulary or self.language.given):
            super().begin()
            return
        # This may refuse the user's words, so it comes before the earlier output is deleted.
        # It is not a job, and so has been given no GPU.
        synthesizer = load_synthesizer(self.checkpoint, "cpu", self.language)
        super().begin()
        # The validation sentences need not be among a user's own phrases or rules.
        if not (self.language.phrases or self.language.grammar):
            self._tune(synthesizer)

    def work(self, items: Sequence[DumpedTake]) -> Iterator[SynthesisedTake]:
        """Write the predictions and the audio of one job's takes, and yield a record of each."""
        vocoder = self.run.options.vocoder
        vocoder_file = self._vocoder_file
        synthesizer = load_synthesizer(
            self.checkpoint, self.run.device, self.language, vocoder, vocoder_file
        )
        if synthesizer.decoder:
            synthesizer.decoder.adopt(saved_weights(self._tuning_folder))
        fs = synthesizer.fs
        vocoder_name = Path(vocoder_file).name if vocoder_file else None
        settings = {"vocoder": vocoder, "vocoder_file": vocoder_name}
        if self.run.options.finetune_vocoder:
            vocoder_label = "the model's own, fine-tuned"
        else:
            vocoder_label = vocoder_name or vocoder
        speech_mark = output_mark(SYNTHETIC_SPEECH, self.model, settings)
        reference_mark = make_mark(VOCODED_SPEECH, settings)
        for record in items:
            take = load_file(self.run.stage(SSIDump).path(record))
            prepare = streams_of(take, synthesizer.network.preparation)
            predicted = synthesizer.transduce_prepared(prepare, record.frames)
            arrays = {
                name: value
                for name, value in vars(predicted).items()
                if isinstance(value, np.ndarray)
            }
            write_arrays(self.prediction_path(record), arrays)

            speech = synthesizer.speak(predicted.mel)
            write_blocks(self.path(record, "output"), speech, fs, channels=1, mark=speech_mark)
            reference = synthesizer.vocoder(take["mel"])
            write_audio(self.path(record, "vocoded_reference"), reference, fs, mark=reference_mark)
            yield SynthesisedTake(
                **vars(record),
                hypothesis=predicted.text,
                vocoder=vocoder_label,
                search=synthesizer.decoder.description if synthesizer.decoder else _CTC_SEARCH,
            )

    def read_part(self, stored: Any) -> SynthesisedTake:
        """Rebuild a take's record. Releases up to 0.3.0 had another name for its words."""
        fields = dict(stored)
        fields.setdefault("hypothesis", fields.pop("ctc_text", None))
        return SynthesisedTake(**fields)

    def finish(self, parts: list[SynthesisedTake]) -> list[SynthesisedTake]:
        """List each set's audio, and the words that were read."""
        for name in self.run.test_sets:
            read = [take for take in in_set(parts, name) if take.hypothesis is not None]
            if read:
                write_table(self.folder / name / "text", {one.id: one.hypothesis for one in read})
        return super().finish(parts)

    @cached_property
    def _vocoder_file(self) -> str | None:
        if not self.run.options.finetune_vocoder:
            return self.run.options.vocoder_file
        own = self.model.own_vocoder()
        if own is None:
            raise InputError(f"{self.checkpoint} has no fine-tuned vocoder; run with --stage 5")
        return str(own.weights)

    @property
    def _tuning_folder(self) -> Path:
        """Where the search's weights are kept. Another model's must not replace our own."""
        return self.run.evaluation if self.run.other_model else self.run.experiment

    @cached_property
    def _has_vocabulary(self) -> bool:
        return bool(self.model.config.get("words"))

    def _tune(self, synthesizer: "SilentSpeechSynthesizer") -> None:
        """Choose the search's weights, and save them beside the checkpoint."""
        records = without_test_sentences(self.run, "valid")
        records = [record for record in records if words_of(record.text or "")]
        decoder = synthesizer.decoder
        if not (records and decoder and decoder.words):
            return
        trials = []
        for record in records[:: math.ceil(len(records) / _MOST_TUNING_TAKES)]:
            take = load_file(self.run.stage(SSIDump).path(record))
            prepare = streams_of(take, synthesizer.network.preparation)
            scores = synthesizer.predict(prepare, record.frames).scores
            assert scores is not None
            trials.append(Trial(words_of(record.text or ""), scores))
        print(f"reading {counted(len(trials), 'validation take')}", flush=True)
        weights, error_rate = tune(decoder, trials, closed=bool(self.language.words))
        save_weights(self._tuning_folder, decoder.kind, weights)
        decoder.weights = weights
        print(f"validation WER {error_rate:.1%} ({decoder.description})", flush=True)
