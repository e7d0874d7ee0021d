"""Stages 6 and 7 of silent speech."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, cast

import numpy as np
from safetensors.numpy import load_file, save

from espnet_cisbwe.io.audio import open_audio
from espnet_cisbwe.io.audio_output import write_audio, write_blocks
from espnet_cisbwe.io.files import atomic_path
from espnet_cisbwe.metrics import spectrogram
from espnet_cisbwe.metrics.scores import Measurement, Scores, attempt
from espnet_cisbwe.metrics.text import transcript_scores
from espnet_cisbwe.recipe.evaluation import Infer, Score
from espnet_cisbwe.recipe.ssi.data import take_path
from espnet_cisbwe.recipe.stage import Record
from espnet_cisbwe.ssi.emg import SAMPLES_PER_FRAME
from espnet_cisbwe.ssi.streams import Preparation
from espnet_cisbwe.vocoder.hiftnet_files import HiFTNetFiles
from espnet_cisbwe.vocoder.mel import Mel


def _stretch_of(take: dict[str, np.ndarray], settings: Preparation, frames: slice) -> dict:
    """`Recording.prepare`, for a take that stage 2 has prepared already."""
    rates = {"emg": SAMPLES_PER_FRAME, "video": settings.video.fps / settings.mel.frame_rate}
    return {
        name: take[name][round(frames.start * rate) : math.ceil(frames.stop * rate)]
        for name, rate in rates.items()
        if name in take
    }


class SSIInfer(Infer):
    """Predicts mels, and vocodes both them and the true ones."""

    title = "infer and vocode"
    systems = ("output", "vocoded_reference")

    def check(self) -> None:
        # Better to learn now than after training that the vocoder cannot be had.
        if self.run.options.vocoder.startswith("hiftnet"):
            HiFTNetFiles(self.run.options.vocoder_file, Mel.from_config(self.run.config))

    def work(self, items: Sequence[Record]) -> Iterator[Record]:
        from espnet_cisbwe.inference.synthesizer import SilentSpeechSynthesizer

        options = self.run.options
        synthesizer = SilentSpeechSynthesizer.from_pretrained(
            self.model, self.run.device, options.vocoder, options.vocoder_file
        )
        for record in items:
            take = load_file(take_path(self.run, record))
            prepare = partial(_stretch_of, take, synthesizer.network.preparation)
            predicted = synthesizer.transduce_prepared(prepare, record["frames"])
            write_blocks(
                self.path(record, "output"), synthesizer.speak(predicted.mel), synthesizer.fs, 1
            )
            reference = synthesizer.vocoder(take["mel"])
            write_audio(self.path(record, "vocoded_reference"), reference, synthesizer.fs)
            arrays = {k: v for k, v in vars(predicted).items() if isinstance(v, np.ndarray)}
            with atomic_path(self.path(record, "mel", ".safetensors")) as file:
                file.write_bytes(save(arrays))
            yield record | {"ctc_text": predicted.text, "vocoder": options.vocoder}


class SSIScore(Score):
    known_metrics = ("mel_l1", "ssim", "phone_accuracy", "wer", "cer")

    def _waves(self, record: Record) -> dict[str, np.ndarray]:
        infer = cast(Infer, self.run.stages[6])
        return {system: open_audio(infer.path(record, system)).mono() for system in infer.systems}

    def _frame_scores(self, estimate: dict, take: dict, silent: bool) -> dict[str, Measurement]:
        if silent:
            chosen = spectrogram.warp(estimate["mel"], take["mel"])
            estimate = {name: frames[chosen] for name, frames in estimate.items()}
        measures: dict[str, tuple] = {
            "mel_l1": (spectrogram.mel_l1, estimate["mel"], take["mel"]),
            "ssim": (spectrogram.ssim, estimate["mel"], take["mel"]),
            "phone_accuracy": (spectrogram.phone_accuracy, estimate.get("phones"), take["phones"]),
        }
        return {
            name: attempt([name], *measures[name])[name]
            for name in measures
            if name in self.metrics
        }

    def score(self, record: Record) -> Scores:
        take, statistics = load_file(take_path(self.run, record)), self.run.result_of(4)
        predicted = load_file(cast(Infer, self.run.stages[6]).path(record, "mel", ".safetensors"))
        baseline = {
            "mel": np.tile(np.array(statistics["mel_mean"], "f4"), (len(take["mel"]), 1)),
            "phones": np.full(len(take["mel"]), statistics["commonest_phone"]),
        }
        scores = {
            "baseline": self._frame_scores(baseline, take, silent=False),
            "output": self._frame_scores(predicted, take, record["silent"]),
        }
        fs = Mel.from_config(self.run.config).fs
        transcribers = {
            s: partial(self.recognise, wave, fs) for s, wave in self._waves(record).items()
        }
        if record["ctc_text"] is not None:
            transcribers["ctc_head"] = partial(str, record["ctc_text"])
        for system, transcribe in transcribers.items():
            if rates := transcript_scores(self.metrics, transcribe, record["text"], self.language):
                scores[system] = scores.get(system, {}) | rates
        return scores

    def example(self, record: Record) -> Any:
        from espnet_cisbwe.metrics.page import Example

        fs = Mel.from_config(self.run.config).fs
        return Example(record["id"], record["text"], self._waves(record), fs)

    def task_notes(self) -> list[str]:
        return [
            f"Vocoder: {self.items()[0]['vocoder']}. Mels are natural logs.",
            "Silent takes are scored against their voiced partners, after DTW on the mels alone.",
            "The baseline answers the training set's mean frame and commonest phone.",
        ]
