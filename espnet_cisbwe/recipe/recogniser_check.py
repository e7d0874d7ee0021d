"""The start of stage 5, which makes sure that stage 7 will have its speech recogniser."""

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.metrics.recognisers import load_recogniser
from espnet_cisbwe.recipe.decoding import Infer
from espnet_cisbwe.recipe.launching import Launcher
from espnet_cisbwe.recipe.scoring import Scoring
from espnet_cisbwe.recipe.stage import Stage


class RecogniserCheck(Stage[None]):
    """Loads the recogniser once, so that days of training do not end without error rates.

    As a stage it has a process of its own, so the memory is free again before training starts.
    """

    name = "recogniser"
    number = 5
    title = "try the recogniser"

    @property
    def wanted(self) -> bool:
        scoring = self.run.stage(Scoring)
        return scoring.number <= self.run.options.stop_stage and scoring.transcribes

    def execute(self, launcher: Launcher) -> None:
        """Load the recogniser, if there are transcripts to score. Nothing is stored."""
        if not any(record.text for record in self.run.stage(Infer).items()):
            return
        self.announce()
        try:
            load_recogniser(self.run.options.recogniser, self.run.stage(Scoring).language)
        except InputError as error:
            raise InputError(
                f"{error}; pass another --recogniser, or --metrics without wer and cer"
            ) from None
