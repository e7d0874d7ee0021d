"""Running a trained model on the takes of a dump."""

import contextlib
import io
import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from espnet_cisbwe.ssi.emg import SAMPLES_PER_FRAME
from espnet_cisbwe.ssi.streams import Preparation
from espnet_cisbwe.ssi.words.language import Language

if TYPE_CHECKING:
    from espnet_cisbwe.inference.synthesizer import SilentSpeechSynthesizer

Arrays = dict[str, np.ndarray]


def streams_of(take: Arrays, preparation: Preparation) -> Callable[[slice], Arrays]:
    """Return a function that cuts a take's streams to some mel frames, as `Recording.prepare`."""
    steps_per_frame = {
        "emg": SAMPLES_PER_FRAME,
        "video": preparation.video.fps / preparation.mel.frame_rate,
    }

    def during(frames: slice) -> Arrays:
        return {
            stream: take[stream][round(frames.start * steps) : math.ceil(frames.stop * steps)]
            for stream, steps in steps_per_frame.items()
            if stream in take
        }

    return during


def load_synthesizer(
    checkpoint: Path,
    device: str,
    language: Language | None = None,
    vocoder: str = "griffin_lim",
    vocoder_file: str | None = None,
) -> "SilentSpeechSynthesizer":
    """Load a model. The default vocoder has no weights, and suits a caller that makes no sound."""
    # This loads torch, which the other stages do without, and ESPnet, which prints an
    # irrelevant line about Flash Attention.
    with contextlib.redirect_stderr(io.StringIO()):
        from espnet_cisbwe.inference.synthesizer import SilentSpeechSynthesizer

    return SilentSpeechSynthesizer.from_pretrained(
        checkpoint, device, vocoder, vocoder_file, **vars(language or Language())
    )
