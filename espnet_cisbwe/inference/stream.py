"""Bandwidth extension of live audio."""

import math

import numpy as np

from espnet_cisbwe.dsp.resample import LiveResampler, resampled_length
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.inference.controls import Controls
from espnet_cisbwe.inference.engine import Engine
from espnet_cisbwe.inference.pipeline import Pipeline
from espnet_cisbwe.inference.steps import Queue
from espnet_cisbwe.io.audio import ArrayAudio
from espnet_cisbwe.wording import counted


class Stream:
    """Extends audio block by block, in constant memory. `BandwidthExtender.stream` opens one.

    All that it returns, joined, is what the extender gives for the whole recording. With
    `fixed_blocks`, that comes after `latency` seconds of silence, so that each call has enough
    ready to return exactly the duration of its block.

    Attributes:
        latency: The most, in seconds, by which the output falls behind the input.

    Example:
        stream = extender.stream(8000)
        for block in microphone:
            play(stream(block))
        play(stream.flush())
    """

    def __init__(
        self,
        engine: Engine,
        fs: int,
        output_fs: int,
        controls: Controls,
        fixed_blocks: bool = False,
    ) -> None:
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
        self._delay = None
        if fixed_blocks:
            delay_samples = math.ceil(self.latency * output_fs)
            self._delay = _Delay(delay_samples, fs, output_fs, self._channels)
            self.latency = delay_samples / output_fs

    def __call__(self, block: np.ndarray) -> np.ndarray:
        """Take a block of any size, and return the output that is ready, which may be none.

        With `fixed_blocks`, return the block's own duration. Where that is no whole number of
        output samples, the calls round it so that their total does not drift.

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
        if self._delay:
            output = self._delay.push(output, sum(map(len, blocks)), last)
        return output[:, 0] if self._is_flat else output


class _Delay:
    """Holds the output back by a fixed time, and so can give it out at the pace of the input."""

    def __init__(self, samples: int, fs: int, output_fs: int, channels: int) -> None:
        self._waiting = Queue(channels)
        self._waiting.put(np.zeros((samples, channels), "f4"))
        self._fs = fs
        self._output_fs = output_fs
        self._input_samples = 0

    def push(self, ready: np.ndarray, input_samples: int, last: bool) -> np.ndarray:
        """Take output (samples, channels), and return what is due for so much more input."""
        self._waiting.put(ready)
        given = resampled_length(self._input_samples, self._fs, self._output_fs)
        self._input_samples += input_samples
        due = resampled_length(self._input_samples, self._fs, self._output_fs)
        return self._waiting.take(len(self._waiting) if last else due - given)
