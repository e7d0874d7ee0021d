"""The settings of bandwidth extension, and every call that the command makes to the extender."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from espnet_cisbwe.dsp.resample import fit_length, resample, resampled_length
from espnet_cisbwe.inference.extender import BandwidthExtender, Stream
from espnet_cisbwe.io.audio import ArrayAudio, Audio
from espnet_cisbwe.io.model_files import ModelFiles


@dataclass(frozen=True)
class ExtensionSettings:
    """The choices, besides the model, that decide how an output sounds.

    Each one that is not None is recorded, under its name, in the mark of every output.

    Attributes:
        fs: The sampling rate of the outputs, if it is lower than the model's.
        cutoff: Where the content of the inputs ends, in Hz, if it is not to be measured.
    """

    fs: int | None = None
    cutoff: float | None = None


@dataclass
class Extension:
    """A recording that is being extended.

    Attributes:
        audio: The input.
        cutoffs: Each channel's cut-off in Hz, or NaN if it has nothing missing: (channels,).
            The command reads this only after it has used up `blocks`.
        blocks: The output, in pieces of shape (samples, channels).
    """

    audio: Audio
    cutoffs: np.ndarray
    blocks: Iterator[np.ndarray]


class ConfiguredExtender:
    """A `BandwidthExtender` that applies the same settings to everything it is given.

    Attributes:
        fs: The sampling rate of the outputs.
        model_fs: The sampling rate at which the model works.
        likes_batches: Whether `extend_together` is faster than one file at a time.
    """

    def __init__(
        self, model: ModelFiles, settings: ExtensionSettings, device: str, threads: int
    ) -> None:
        self._settings = settings
        self._extender = BandwidthExtender.from_pretrained(model, device, settings.fs, threads)
        self.fs = self._extender.fs
        self.model_fs = self._extender.engine.facts.fs
        self.likes_batches = self._extender.engine.likes_batches

    def stream(self, fs: int, channels: int) -> Stream:
        """Open a stream for live audio."""
        return self._extender.stream(fs, self._settings.cutoff, channels)

    def extend(self, audio: Audio) -> Extension:
        """Begin to extend a recording. The model runs as the blocks are taken."""
        cutoffs = self._extender.cutoffs(audio, self._settings.cutoff)
        return Extension(audio, cutoffs, self._extender.extend(audio, cutoffs))

    def prepare(self, audio: Audio) -> tuple[np.ndarray, Extension] | None:
        """Read a short recording for `extend_together`, or return None if it must go alone.

        Returns:
            Its samples (samples, channels), and an extension that has no blocks yet.
        """
        cutoffs = self._extender.cutoffs(audio, self._settings.cutoff)
        if np.isnan(cutoffs).any():
            return None
        return np.concatenate(list(audio.blocks())), Extension(audio, cutoffs, iter(()))

    def extend_together(self, prepared: Sequence[tuple[np.ndarray, Extension]]) -> None:
        """Fill in the blocks of prepared recordings, by running them as channels of one.

        A causal generator is flushed with zeros anyway, so padding the shorter recordings at
        the model's rate changes nothing.
        """
        waves = [resample(wave, each.audio.fs, self.model_fs) for wave, each in prepared]
        longest = max(len(wave) for wave in waves)
        padded = np.hstack([fit_length(wave, longest) for wave in waves])
        cutoffs = np.concatenate([extension.cutoffs for _, extension in prepared])
        at_model_rate = BandwidthExtender(self._extender.engine)
        blocks = at_model_rate.extend(ArrayAudio(padded, self.model_fs), cutoffs)
        extended = np.concatenate(list(blocks))

        first_channel = 0
        for (source, extension), wave in zip(prepared, waves, strict=True):
            channels = slice(first_channel, first_channel + wave.shape[1])
            output = resample(extended[: len(wave), channels], self.model_fs, self.fs)
            length = resampled_length(len(source), extension.audio.fs, self.fs)
            extension.blocks = iter([fit_length(output, length)])
            first_channel = channels.stop
