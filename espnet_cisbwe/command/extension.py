"""The settings of bandwidth extension, and every call that the command makes to the extender."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from espnet_cisbwe.dsp.resample import fit_length, resample, resampled_length
from espnet_cisbwe.inference.controls import Controls, Finding, join_controls
from espnet_cisbwe.inference.extender import BandwidthExtender
from espnet_cisbwe.inference.pipeline import Pipeline
from espnet_cisbwe.inference.stream import Stream
from espnet_cisbwe.io.audio import Audio
from espnet_cisbwe.io.model_files import ModelFiles
from espnet_cisbwe.io.provenance import describe_model


@dataclass(frozen=True)
class ExtensionSettings:
    """The choices, besides the model, that decide how an output sounds.

    Each one that is not None is recorded, under its name, in the mark of every output.

    Attributes:
        fs: The sampling rate of the outputs, if it is lower than the model's.
        cutoff: Where the content of the inputs ends, in Hz, if it is not to be found.
        denoise: The share of the noise's amplitude to remove, if any.
        strength: A factor on the added band, if it is not 1.
    """

    fs: int | None = None
    cutoff: float | None = None
    denoise: float | None = None
    strength: float | None = None


@dataclass
class Extension:
    """A recording that is being extended.

    Attributes:
        audio: The input.
        blocks: The output, in pieces of shape (samples, channels).
        findings: Returns what each channel held. Call it after `blocks` is used up.
    """

    audio: Audio
    blocks: Iterator[np.ndarray]
    findings: Callable[[], Sequence[Finding]]


class Prepared(NamedTuple):
    """A short recording that has been read, with its samples as (samples, 1)."""

    audio: Audio
    wave: np.ndarray
    controls: Controls


class ConfiguredExtender:
    """A `BandwidthExtender` that applies the same settings to everything it is given.

    Attributes:
        fs: The sampling rate of the outputs.
        made_with: The model and the settings, for the mark of an output.
        likes_batches: Whether `extend_together` is faster than one file at a time.
    """

    def __init__(
        self, model: ModelFiles, settings: ExtensionSettings, device: str, threads: int
    ) -> None:
        self._cutoff = settings.cutoff
        self._extender = BandwidthExtender.from_pretrained(
            model,
            device,
            settings.fs,
            threads,
            denoise=settings.denoise or False,
            strength=1.0 if settings.strength is None else settings.strength,
        )
        self._engine = self._extender.engine
        self.fs = self._extender.fs
        self.made_with = {"model": describe_model(model), **asdict(settings), "fs": self.fs}
        self.likes_batches = self._engine.likes_batches

    def stream(self, fs: int, channels: int) -> Stream:
        """Open a stream for live audio."""
        return self._extender.stream(fs, self._cutoff, channels)

    def extend(self, audio: Audio) -> Extension:
        """Begin to extend a recording. The model runs as the blocks are taken."""
        controls = self._extender.controls(audio, self._cutoff)
        pipeline = Pipeline(self._engine, audio.fs, self.fs, controls)
        return Extension(audio, pipeline.run(audio.blocks()), pipeline.findings)

    def prepare(self, audio: Audio) -> Prepared | None:
        """Read a short recording for `extend_together`, or return None if it must go alone."""
        # A Pipeline treats a stereo pair, and a rate that stays the same, in its own way.
        if audio.channels > 1 or audio.fs == self.fs != self._engine.facts.fs:
            return None
        controls = self._extender.controls(audio, self._cutoff)
        # Only a Pipeline has the resampler that a leaky model needs.
        if np.isnan(controls.cutoff).any() or self._engine.facts.leaky:
            return None
        return Prepared(audio, np.concatenate(list(audio.blocks())), controls)

    def extend_together(self, recordings: Sequence[Prepared]) -> list[Extension]:
        """Extend prepared recordings by running them as channels of one.

        A causal generator is flushed with zeros anyway, so padding the shorter recordings at
        the model's rate changes nothing.
        """
        model_fs = self._engine.facts.fs
        waves = [resample(each.wave, each.audio.fs, model_fs) for each in recordings]
        longest = max(len(wave) for wave in waves)
        padded = np.hstack([fit_length(wave, longest) for wave in waves])
        controls = join_controls([each.controls for each in recordings])
        pipeline = Pipeline(self._engine, model_fs, model_fs, controls, related=False)
        extended = np.concatenate(list(pipeline.run([padded])))
        findings = pipeline.findings()

        extensions = []
        for index, recording in enumerate(recordings):
            output = resample(extended[: len(waves[index]), [index]], model_fs, self.fs)
            length = resampled_length(len(recording.wave), recording.audio.fs, self.fs)
            blocks = iter([fit_length(output, length)])
            extensions.append(Extension(recording.audio, blocks, partial(list, [findings[index]])))
        return extensions
