"""Bandwidth extension from Python."""

from numbers import Real
from pathlib import Path

import numpy as np

from espnet_cisbwe.dsp.bandwidth import LOWEST_CUTOFF, find_cutoffs
from espnet_cisbwe.dsp.resample import PASSBAND, resampled_length
from espnet_cisbwe.errors import InputError, needing_extra
from espnet_cisbwe.inference.controls import FOLLOW, Controls
from espnet_cisbwe.inference.engine import WIDEBAND_FS, Engine, graph_engine
from espnet_cisbwe.inference.pipeline import Pipeline
from espnet_cisbwe.inference.stream import Stream
from espnet_cisbwe.io.audio import ArrayAudio, Audio
from espnet_cisbwe.io.model_files import ModelFiles, find_model

LOWEST_FS = 2000
HIGHEST_FS = 384000
MOST_CHANNELS = 64
GREATEST_STRENGTH = 4
PRECISIONS = ("float32", "bfloat16")

# A model takes cut-offs from this share of the lowest to this of the highest that it learnt.
_CUTOFF_TOLERANCE = (0.75, 1.25)


class BandwidthExtender:
    """Adds the missing upper band to speech. Make one with `from_pretrained`.

    Attributes:
        fs: The sampling rate of everything that it returns.
        denoise: What a call uses unless it is told otherwise.
        strength: Likewise.

    Example:
        extender = BandwidthExtender.from_pretrained()
        audio, fs = soundfile.read("call.wav")
        soundfile.write("wide.wav", extender(audio, fs), extender.fs)
    """

    def __init__(
        self,
        engine: Engine,
        fs: int | None = None,
        denoise: bool | float = False,
        strength: float = 1.0,
    ) -> None:
        self.engine = engine
        self.fs = engine.facts.fs if fs is None else fs
        self.denoise = denoise
        self.strength = strength
        if not LOWEST_FS <= self.fs <= engine.facts.fs:
            raise InputError(
                f"this model gives rates from {LOWEST_FS} to {engine.facts.fs} Hz, not {fs}"
            )
        self._check_options(denoise, strength)

    @classmethod
    def from_pretrained(
        cls,
        model: str | Path | ModelFiles | None = None,
        device: str = "cpu",
        fs: int | None = None,
        threads: int | None = None,
        denoise: bool | float = False,
        strength: float = 1.0,
        precision: str | None = None,
    ) -> "BandwidthExtender":
        """Load a model.

        Args:
            model: A bundled name, an experiment folder, a checkpoint, a packed archive,
                an exported graph or a Hugging Face id. By default, the bundled model.
            device: A torch device, such as `cpu` or `cuda`.
            fs: An output rate lower than the model's own.
            threads: How many to use on the CPU, for a model that has a graph.
            denoise: True also removes noise and hum. A number from 0 to 1 removes that
                share of their amplitude, so 0.9 leaves them 20 dB quieter.
            strength: A factor on the added band. 0.5 makes it 6 dB quieter, and 0 adds none.
            precision: `float32` or `bfloat16`. By default, a GPU uses the one that the model
                was trained in, and a CPU uses float32.

        Example:
            extender = BandwidthExtender.from_pretrained(fs=16000, denoise=True)
        """
        if precision not in (None, *PRECISIONS):
            raise InputError(f"precision is {precision!r}; choose from {', '.join(PRECISIONS)}")
        files = model if isinstance(model, ModelFiles) else find_model(model)
        wideband = fs is not None and LOWEST_FS <= fs <= WIDEBAND_FS
        engine: Engine
        if files.graph and device == "cpu" and precision != "bfloat16":
            engine = graph_engine(files, wideband, threads)
        else:
            with needing_extra("train"):
                from espnet_cisbwe.inference import torch_engine

            generator, facts = torch_engine.load_generator(files, wideband)
            bfloat16 = torch_engine.uses_bfloat16(files, device, precision)
            engine = torch_engine.TorchEngine(generator, facts, device, bfloat16)
        return cls(engine, fs, denoise, strength)

    def __call__(
        self,
        audio: np.ndarray,
        fs: int,
        cutoff: float | None = None,
        denoise: bool | float | None = None,
        strength: float | None = None,
    ) -> np.ndarray:
        """Extend a recording.

        Args:
            audio: (samples,) or (samples, channels), as floats or as 16-bit or 32-bit PCM.
            fs: Its sampling rate.
            cutoff: Where its content ends, in Hz. By default this is found from the audio.
            denoise: As in `from_pretrained`, for this call alone.
            strength: Likewise.

        Returns:
            float32 with the same duration and channels, at `self.fs`.

        Example:
            wide = extender(audio, 8000, strength=0.7)
        """
        audio = np.asarray(audio)
        source = ArrayAudio(audio, fs)
        controls = self.controls(source, cutoff, denoise, strength)
        blocks = Pipeline(self.engine, int(fs), self.fs, controls).run(source.blocks())
        # It is filled in place, because joining the blocks would hold the output twice.
        extended = np.empty((resampled_length(len(audio), fs, self.fs), source.channels), "f4")
        done = 0
        for block in blocks:
            extended[done : done + len(block)] = block
            done += len(block)
        return extended[:, 0] if audio.ndim == 1 else extended

    def stream(
        self,
        fs: int,
        cutoff: float | None = None,
        channels: int = 1,
        denoise: bool | float | None = None,
        strength: float | None = None,
        fixed_blocks: bool = False,
    ) -> Stream:
        """Open a stream for live audio. `Stream` has an example.

        Args:
            fs: The sampling rate of the blocks.
            cutoff: As in a call. A model that cannot follow the band takes the input to
                fill its rate, unless it is told this.
            channels: How many the blocks have.
            denoise: As in `from_pretrained`, for this stream alone.
            strength: Likewise.
            fixed_blocks: Return exactly each block's duration, from the first call.
        """
        _check_format("the stream", fs, channels)
        cutoffs = self._stated_cutoffs(cutoff, fs, channels)
        controls = self._controls(cutoffs, fs, "the stream", denoise, strength)
        return Stream(self.engine, int(fs), self.fs, controls, fixed_blocks)

    def controls(
        self,
        audio: Audio,
        cutoff: float | None = None,
        denoise: bool | float | None = None,
        strength: float | None = None,
    ) -> Controls:
        """Check a recording and the options of a call, and return a `Pipeline`'s settings."""
        _check_format(audio.name, audio.fs, audio.channels)
        if cutoff is None and not self.engine.facts.follows:
            cutoffs = find_cutoffs(audio.blocks(), audio.fs, audio.channels)
        else:
            cutoffs = self._stated_cutoffs(cutoff, audio.fs, audio.channels)
        return self._controls(cutoffs, audio.fs, audio.name, denoise, strength)

    def _stated_cutoffs(self, cutoff: float | None, fs: int, channels: int) -> np.ndarray:
        """Return each channel's cut-off setting, without looking at the audio."""
        if cutoff is None:
            return np.full(channels, FOLLOW if self.engine.facts.follows else PASSBAND * fs / 2)
        # A little less is let through, as the cut-off of the lowest rate may be given roughly.
        if not cutoff >= 0.9 * LOWEST_CUTOFF:
            raise InputError(f"the cut-off is {cutoff:g} Hz; it must be {LOWEST_CUTOFF:g} or more")
        return np.full(channels, min(cutoff, PASSBAND * fs / 2))

    def _controls(
        self,
        cutoffs: np.ndarray,
        fs: int,
        name: str,
        denoise: bool | float | None,
        strength: float | None,
    ) -> Controls:
        denoise = self.denoise if denoise is None else denoise
        strength = self.strength if strength is None else strength
        self._check_options(denoise, strength)
        full_band = self.engine.facts.full_band(self.fs)
        self._check_cutoffs(cutoffs[(cutoffs != FOLLOW) & (cutoffs < full_band)], name)
        if not denoise:
            cutoffs = np.where(cutoffs < full_band, cutoffs, np.nan)

        def for_each_channel(value: float) -> np.ndarray:
            return np.full(len(cutoffs), value, "f4")

        return Controls(
            cutoff=cutoffs.astype("f4"),
            highest_cutoff=for_each_channel(PASSBAND * min(fs, self.engine.facts.fs) / 2),
            full_band=for_each_channel(full_band),
            denoise=for_each_channel(denoise),
            strength=for_each_channel(strength),
        )

    def _check_cutoffs(self, cutoffs: np.ndarray, name: str) -> None:
        lowest, highest = self.engine.facts.cutoffs
        for cutoff in cutoffs:
            if not _CUTOFF_TOLERANCE[0] * lowest <= cutoff <= _CUTOFF_TOLERANCE[1] * highest:
                trained = f"{lowest:.0f} to {highest:.0f}" if highest > lowest else f"{lowest:.0f}"
                raise InputError(
                    f"{name} reaches {cutoff:.0f} Hz, but the model was trained for "
                    f"cut-offs of {trained} Hz; choose another model, or set the cut-off"
                )

    def _check_options(self, denoise: bool | float, strength: float) -> None:
        if not (isinstance(denoise, Real | np.bool_) and 0 <= denoise <= 1):
            raise InputError(f"denoise is {denoise!r}; give True, False or a share from 0 to 1")
        if denoise and not self.engine.facts.follows:
            raise InputError("this model cannot remove noise; the bundled one can")
        if not (isinstance(strength, Real) and 0 <= strength <= GREATEST_STRENGTH):
            raise InputError(
                f"strength is {strength!r}; give a number from 0 to {GREATEST_STRENGTH}"
            )


def _check_format(name: str, fs: int, channels: int) -> None:
    if not LOWEST_FS <= fs <= HIGHEST_FS or fs != int(fs):
        raise InputError(
            f"{name} has a rate of {fs} Hz; it must be a whole number from "
            f"{LOWEST_FS} to {HIGHEST_FS}"
        )
    if not 1 <= channels <= MOST_CHANNELS:
        raise InputError(
            f"{name} has {channels} channels, and the limit is {MOST_CHANNELS}; "
            "an array must be (samples, channels)"
        )
