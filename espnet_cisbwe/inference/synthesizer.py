"""Silent speech synthesis from Python."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from espnet_cisbwe.dsp.windows import overlapping
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.inference.extender import BandwidthExtender
from espnet_cisbwe.inference.torch_engine import torch_device
from espnet_cisbwe.io.audio import Audio
from espnet_cisbwe.io.model_files import ModelFiles, find_model
from espnet_cisbwe.ssi.augmentation import centre_crop
from espnet_cisbwe.ssi.emg import level, unit_problem
from espnet_cisbwe.ssi.network import SilentSpeechNetwork
from espnet_cisbwe.ssi.streams import Recording, Source
from espnet_cisbwe.vocoder.base import Vocoder
from espnet_cisbwe.vocoder.choices import VOCODERS

# Frames at a time, and on either side: about as long as the sentences trained on.
_WINDOW = 800, 100


@dataclass
class Transduction:
    """Log-mels (frames, n_mels), with what the auxiliary head made of the same frames."""

    mel: np.ndarray
    phones: np.ndarray | None
    text: str | None


class _Vocoded(Audio):
    def __init__(self, vocoder: Vocoder, mel: np.ndarray, fs: int) -> None:
        self._vocoder, self._mel = vocoder, mel
        self.name, self.fs, self.channels = "the vocoder's output", fs, 1

    def _decode(self) -> Iterator[np.ndarray]:
        return (block[:, None] for block in self._vocoder.blocks(self._mel))


class SilentSpeechSynthesizer:
    """Makes speech from raw EMG, lip video or both.

    Attributes:
        fs: The sampling rate of the speech.
    """

    def __init__(
        self,
        network: SilentSpeechNetwork,
        vocoder: Vocoder,
        units: list[str],
        extender: BandwidthExtender | None = None,
    ) -> None:
        self.network, self.vocoder, self.units, self.extender = network, vocoder, units, extender
        self.fs = extender.fs if extender else network.preparation.mel.fs

    @classmethod
    def from_pretrained(
        cls,
        model: str | Path | ModelFiles | None = None,
        device: str = "cpu",
        vocoder: str = "hiftnet",
        vocoder_file: str | None = None,
        extend: bool = False,
    ) -> "SilentSpeechSynthesizer":
        """Args:
        model: An experiment folder, a checkpoint, a packed archive or a Hugging Face id.
        vocoder: `hiftnet`, or `griffin_lim`, which needs no download.
        extend: Pass the speech through the bundled extender, to 48 kHz.
        """
        if model is None:
            raise InputError("name a model: none is bundled, as each fits one speaker's electrodes")
        files = model if isinstance(model, ModelFiles) else find_model(model)
        files.require_task("ssi")
        network = SilentSpeechNetwork(files.config).eval().to(torch_device(device))
        files.load_into(network, "network.")
        return cls(
            network,
            VOCODERS.build(vocoder, None, network.preparation.mel, vocoder_file, device),
            files.config["units"],
            BandwidthExtender.from_pretrained(device=device) if extend else None,
        )

    def __call__(
        self, emg: Source | None = None, video: Source | None = None, fps: float | None = None
    ) -> np.ndarray:
        """Speech (samples,) as long as the recording.

        Args:
            emg: A file, or raw (samples, channels) at the rate that the model was trained on.
            video: A file, or uint8 frames (frames, height, width), with or without RGB last.
            fps: Of a video given as an array; by default, the model's.
        """
        return np.concatenate(list(self.speak(self.transduce(emg, video, fps).mel)))[:, 0]

    def transduce(
        self, emg: Source | None = None, video: Source | None = None, fps: float | None = None
    ) -> Transduction:
        """The network's part of a call."""
        given = [name for name, source in (("emg", emg), ("video", video)) if source is not None]
        if not given or not set(given) <= set(self.network.encoders):
            raise InputError(
                f"this model reads {' and '.join(self.network.encoders)}, but was given "
                f"{' and '.join(given) or 'nothing'}"
            )
        recording = Recording(self.network.preparation, emg, video, fps)

        def prepare(frames: slice) -> dict[str, np.ndarray]:
            streams = recording.prepare(frames)
            if frames.start == 0 and "emg" in streams:
                self._check_unit(streams["emg"], name=next(iter(recording.seconds)))
            return streams

        return self.transduce_prepared(prepare, recording.frames)

    def _check_unit(self, prepared_emg: np.ndarray, name: str) -> None:
        """Refuse EMG whose level is far from that of the training data, as volts for microvolts."""
        problem = unit_problem(level(prepared_emg), float(self.network.emg_scale.median()))
        if problem:
            raise InputError(f"{name} {problem}")

    @torch.inference_mode()
    def transduce_prepared(
        self, prepare: Callable[[slice], dict[str, np.ndarray]], frames: int
    ) -> Transduction:
        """Run the network over `frames` frames, of which `prepare` gives any stretch."""
        device, mels, labels = self.network.mel_mean.device, [], []
        # A take that fits in one window with its context is not cut at all.
        size = frames if frames <= _WINDOW[0] + 2 * _WINDOW[1] else _WINDOW[0]
        for seen, kept in overlapping(frames, size, _WINDOW[1]):
            streams = {
                name: (
                    torch.tensor(centre_crop(x) if name == "video" else x, device=device)[None],
                    torch.tensor([len(x)], device=device),
                )
                for name, x in prepare(seen).items()
                if name in self.network.encoders
            }
            outputs = self.network(streams, torch.tensor([seen.stop - seen.start], device=device))
            mels.append(outputs.mel[0, kept] * self.network.mel_scale + self.network.mel_mean)
            labels += [x[0, kept].argmax(1) for x in outputs[1:] if x is not None]
        best = torch.cat(labels).cpu().numpy() if labels else None
        mel = torch.cat(mels).cpu().numpy()
        if best is None or not self.units:
            return Transduction(mel, best, None)
        pieces = (self.units[unit] for unit, _ in itertools.groupby(best) if unit)
        return Transduction(mel, None, "".join(pieces).replace("▁", " ").strip())

    def speak(self, mel: np.ndarray) -> Iterator[np.ndarray]:
        """Blocks (samples, 1) at `fs`."""
        settings = self.network.preparation.mel
        speech = _Vocoded(self.vocoder, mel, settings.fs)
        if self.extender is None:
            return speech.blocks()
        # The top mel filter fades out before fmax.
        return self.extender.extend(speech, self.extender.cutoffs(speech, 0.96 * settings.fmax))
