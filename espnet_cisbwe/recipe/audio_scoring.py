"""Stage 7 of the tasks whose output is scored against an original recording."""

from functools import cached_property, partial
from typing import TypeVar

from espnet_cisbwe.metrics.extension import ExtensionScorer
from espnet_cisbwe.metrics.scores import Scores
from espnet_cisbwe.recipe.audio import AudioDump, DumpedAudio
from espnet_cisbwe.recipe.scoring import Scoring

AudioT = TypeVar("AudioT", bound=DumpedAudio)

# The system that is the original recording.
REFERENCE = "reference"
# These need no original, so the original is scored too. It shows the best that can be hoped for.
_METRICS_OF_THE_REFERENCE = ("nisqa", "wer", "cer")


class AudioScoring(Scoring[AudioT]):
    """Scores each of an utterance's `waves` against the one called `REFERENCE`."""

    def cutoff(self, record: AudioT) -> float | None:
        """Return where the model's input ended, in Hz, if it was narrowband."""
        return None

    @property
    def fs(self) -> int:
        return self.run.stage(AudioDump).fs

    def score(self, record: AudioT) -> Scores:
        waves = self.waves(record)
        scores = {}
        for system, wave in waves.items():
            metrics = self.metrics
            if system == REFERENCE:
                metrics = [name for name in metrics if name in _METRICS_OF_THE_REFERENCE]
            if metrics:
                scores[system] = self._scorer(
                    wave,
                    waves[REFERENCE],
                    self.fs,
                    record.text,
                    record.bandwidth,
                    self.cutoff(record),
                    metrics,
                    partial(self.hear, record, system),
                )
        return scores

    @cached_property
    def _scorer(self) -> ExtensionScorer:
        return ExtensionScorer(
            self.metrics, self.recognise, self.language, self.run.options.recogniser
        )
