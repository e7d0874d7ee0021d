"""Bandwidth extension from Python."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from espnet_cisbwe.dsp.bandwidth import LOWEST_CUTOFF, find_cutoffs
from espnet_cisbwe.dsp.resample import PASSBAND, LiveResampler, resampled_length
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.inference.engine import Engine, OnnxEngine
from espnet_cisbwe.inference.pipeline import Pipeline
from espnet_cisbwe.io.audio import ArrayAudio, Audio
from espnet_cisbwe.io.model_files import ModelFiles, find_model

RATE_LIMITS = (2000, 384000)
MOST_CHANNELS = 64


def _check_format(name: str, fs: int, channels: int) -> None:
    if not RATE_LIMITS[0] <= fs <= RATE_LIMITS[1] or fs != int(fs):
        raise InputError(
            f"{name} has a rate of {fs} Hz; it must be a whole number from "
            f"{RATE_LIMITS[0]} to {RATE_LIMITS[1]}"
        )
    if not 1 <= channels <= MOST_CHANNELS:
        raise InputError(
            f"{name} has {channels} channels, and the limit is {MOST_CHANNELS}; "
            "an array must be (samples, channels)"
        )


class BandwidthExtender:
    """Adds the missing upper band to speech.

    Attributes:
        fs: The sampling rate of everything that it returns.
    """

    def __init__(self, engine: Engine, fs: int | None = None) -> None:
        self.engine, self.fs = engine, engine.facts.fs if fs is None else fs
        if not RATE_LIMITS[0] <= self.fs <= engine.facts.fs:
            raise InputError(
                f"this model gives rates from {RATE_LIMITS[0]} to {engine.facts.fs} Hz, not {fs}"
            )

    @classmethod
    def from_pretrained(
        cls,
        model: str | Path | ModelFiles | None = None,
        device: str = "cpu",
        fs: int | None = None,
        threads: int | None = None,
    ) -> "BandwidthExtender":
        """Args:
        model: A bundled name, an experiment folder, a checkpoint, a packed archive,
            an exported graph or a Hugging Face id. By default, the bundled model.
        fs: An output rate lower than the model's.
        threads: For an exported or bundled model on the CPU.
        """
        files = model if isinstance(model, ModelFiles) else find_model(model)
        if files.graph and device == "cpu":
            return cls(OnnxEngine(files.graph, threads), fs)
        from espnet_cisbwe.inference.torch_engine import TorchEngine, load_generator

        return cls(TorchEngine(*load_generator(files), device), fs)

    def __call__(self, audio: np.ndarray, fs: int, cutoff: float | None = None) -> np.ndarray:
        """Extend (samples,) or (samples, channels), giving float32 of the same duration.

        Args:
            cutoff: Where the input's content ends, in Hz. Measured if not given.
        """
        audio = np.asarray(audio)
        source = ArrayAudio(audio, fs)
        blocks = self.extend(source, self.cutoffs(source, cutoff))
        # Filled in place: joining the blocks would hold the output twice.
        extended = np.empty((resampled_length(len(audio), fs, self.fs), source.channels), "f4")
        done = 0
        for block in blocks:
            extended[done : done + len(block)] = block
            done += len(block)
        return extended[:, 0] if audio.ndim == 1 else extended

    def stream(self, fs: int, cutoff: float | None = None, channels: int = 1) -> "Stream":
        """Extend live audio. Unless told a `cutoff`, it takes the input to fill its rate."""
        _check_format("the stream", fs, channels)
        return Stream(self, int(fs), self._given_cutoffs(cutoff, fs, channels))

    def cutoffs(self, audio: Audio, cutoff: float | None = None) -> np.ndarray:
        """Each channel's cut-off in Hz, or NaN if it has nothing missing."""
        _check_format(audio.name, audio.fs, audio.channels)
        if cutoff is not None:
            return self._given_cutoffs(cutoff, audio.fs, audio.channels)
        return self._usable(find_cutoffs(audio.blocks(), audio.fs, audio.channels), audio.name)

    def extend(self, audio: Audio, cutoffs: np.ndarray) -> Iterator[np.ndarray]:
        """Output blocks (samples, channels), in memory that does not grow with length."""
        chunk = max(1, int(self.engine.chunk_seconds * audio.fs / audio.channels**0.5))
        return Pipeline(self.engine, int(audio.fs), self.fs, cutoffs).run(audio.blocks(), chunk)

    def _given_cutoffs(self, cutoff: float | None, fs: int, channels: int) -> np.ndarray:
        if cutoff is not None and not cutoff >= 0.9 * LOWEST_CUTOFF:
            raise InputError(f"the cut-off is {cutoff:g} Hz; it must be {LOWEST_CUTOFF:g} or more")
        return self._usable(np.full(channels, min(cutoff or fs, PASSBAND * fs / 2)), "the input")

    def _usable(self, cutoffs: np.ndarray, name: str) -> np.ndarray:
        lowest, highest = self.engine.facts.cutoffs
        beyond = (cutoffs > 1.03 * highest) & (cutoffs > self.engine.facts.fs / 3)
        cutoffs = np.where(beyond | (cutoffs > 0.9 * self.fs / 2), np.nan, cutoffs)
        if (unfit := (cutoffs < 0.75 * lowest) | (cutoffs > 1.25 * highest)).any():
            trained = f"{lowest:.0f}" + f" to {highest:.0f}" * (highest > lowest)
            raise InputError(
                f"{name} reaches {cutoffs[unfit][0]:.0f} Hz, but the model was trained for "
                f"cut-offs of {trained} Hz; choose another model, or set the cut-off"
            )
        return cutoffs


class Stream:
    """Call it with each block, (samples,) or (samples, channels), and then `flush`.

    Together, what it returns is the offline result. A call returns what is ready so far.

    Attributes:
        latency: The most, in seconds, by which the output falls behind the input.
    """

    def __init__(self, extender: BandwidthExtender, fs: int, cutoffs: np.ndarray) -> None:
        facts = extender.engine.facts
        self._pipeline: Pipeline | None = Pipeline(
            extender.engine, fs, extender.fs, cutoffs, LiveResampler
        )
        self._fs, self._channels, self._flat = fs, len(cutoffs), len(cutoffs) == 1
        self.latency = (facts.look_ahead + facts.hop) / facts.fs + sum(
            LiveResampler(rate, facts.fs, 1).latency for rate in (fs, extender.fs)
        )

    def __call__(self, block: np.ndarray) -> np.ndarray:
        block = np.asarray(block)
        audio = ArrayAudio(block, self._fs, "the block")
        if audio.channels != self._channels:
            raise InputError(
                f"the block has {audio.channels} channels, but the stream was opened with "
                f"channels={self._channels}"
            )
        self._flat = block.ndim == 1
        return self._push(list(audio.blocks()) if len(block) else [], last=False)

    def flush(self) -> np.ndarray:
        """End the stream, and return the rest of the output."""
        rest = self._push([], last=True)
        self._pipeline = None
        return rest

    def _push(self, blocks: list[np.ndarray], last: bool) -> np.ndarray:
        if self._pipeline is None:
            raise InputError("the stream has been flushed; open a new one")
        blocks = blocks or [np.zeros((0, self._channels), "f4")]
        output = np.concatenate([self._pipeline.push(block, last) for block in blocks])
        return output[:, 0] if self._flat else output
