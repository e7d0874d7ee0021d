"""Bandwidth extension of live audio."""

import numpy as np

from espnet_cisbwe.dsp.resample import LiveResampler
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.inference.controls import Controls
from espnet_cisbwe.inference.engine import Engine
from espnet_cisbwe.inference.pipeline import Pipeline
from espnet_cisbwe.io.audio import ArrayAudio
from espnet_cisbwe.wording import counted


class Stream:
    """Extends audio block by block, in constant memory. `BandwidthExtender.stream` opens one.

    All that it returns, joined, is what the extender gives for the whole recording.

    Attributes:
        latency: The most, in seconds, by which the output falls behind the input.

    Example:
        stream = extender.stream(8000)
        for block in microphone:
            play(stream(block))
        play(stream.flush())
    """

    def __init__(self, engine: Engine, fs: int, output_fs: int, controls: Controls) -> None:
        self._pipeline: Pipeline | None = Pipeline(engine, fs, output_fs, controls, LiveResampler)
        self._fs = fs
        self._channels = len(controls.cutoff)
        self._is_flat = self._channels == 1
        facts = engine.facts
        self.latency = (
            LiveResampler(fs, facts.fs, 1, facts.leaky).latency
            + (facts.hop + facts.look_ahead) / facts.fs
            + LiveResampler(facts.fs, output_fs, 1).latency
        )

    def __call__(self, block: np.ndarray) -> np.ndarray:
        """Take a block of any size, and return the output that is ready, which may be none.

        Args:
            block: (samples,) or (samples, channels). The output has as many dimensions.
        """
        block = np.asarray(block)
        audio = ArrayAudio(block, self._fs, "the block")
        if audio.channels != self._channels:
            raise InputError(
                f"the block has {counted(audio.channels, 'channel')}, but the stream was opened "
                f"with channels={self._channels}"
            )
        self._is_flat = block.ndim == 1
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
        return output[:, 0] if self._is_flat else output
