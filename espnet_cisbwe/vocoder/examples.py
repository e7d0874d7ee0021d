"""From a dumped recording to a crop of audio, with its mels and its pitch."""

import math
from typing import Any

import numpy as np

from espnet_cisbwe.dsp.augmentation import Augmentation, example_rng
from espnet_cisbwe.dsp.resample import fit_length, resample
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.config import Config
from espnet_cisbwe.registry import call_with_conf
from espnet_cisbwe.vocoder.mel import MEL_FLOOR, Mel
from espnet_cisbwe.vocoder.perturbation import Perturbation
from espnet_cisbwe.vocoder.recordings import Recording

DEFAULTS: Config = {"segment_frames": 64, "valid_segment_frames": 160, "gain_db": 0.0}
EXAMPLE_NAMES = ("speech", "mel", "f0", "voiced", "exact", "rms")
# Given mels may be this many frames longer or shorter than their audio, through rounding.
_MOST_ODD_FRAMES = 2

Example = dict[str, np.ndarray]


class VocoderPreprocessor:
    """Reads one crop, which is random in training and central otherwise.

    Its mels are computed from the audio, and perturbed. If the utterance comes with mels of its
    own, such as a model's aligned predictions, then those and the audio are used as they are.
    """

    def __init__(self, config: Config, train: bool) -> None:
        config = DEFAULTS | config
        self.train = train
        self.mel = Mel.from_config(config)
        key = "segment_frames" if train else "valid_segment_frames"
        self.frames = config[key]
        if not isinstance(self.frames, int) or self.frames * self.mel.hop < 2 * self.mel.n_fft:
            raise InputError(f"{key} is {self.frames!r}; give the frames of two windows or more")
        self.gain_db = config["gain_db"] if train else 0.0
        conf = config.get("augmentation_conf") if train else None
        self.augmentation = call_with_conf(Augmentation, "augmentation_conf", **(conf or {}))
        conf = config.get("perturbation_conf")
        self.perturb = call_with_conf(Perturbation, "perturbation_conf", **(conf or {}))

    def __call__(self, uid: str, data: dict[str, Any]) -> Example:
        """Make an example out of the file `speech` and, if there is one, the `.npy` file `mel`.

        Returns:
            `speech` (frames * hop,), `mel` (frames, n_mels), `f0` and `voiced` (frames,).
            `exact` (1,) says whether the mels are the audio's own, and `rms` (1,) is the level of
            the whole recording.
        """
        rng = example_rng(uid, self.train)
        recording = Recording(data["speech"])
        if recording.fs != self.mel.fs:
            raise InputError(
                f"{data['speech']} is at {recording.fs} Hz, but the mels are for {self.mel.fs} Hz; "
                "run stage 2 with this config"
            )
        if "mel" in data:
            example = self._with_given_mel(recording, data["mel"], rng)
        else:
            example = self._with_computed_mel(recording, rng)
        return {name: values.astype("f4") for name, values in example.items()}

    def _with_computed_mel(self, recording: Recording, rng: np.random.Generator) -> Example:
        samples = self.frames * self.mel.hop
        speed = self.augmentation.draw_speed(rng)
        read = round(samples * speed)
        start = self._draw_start(recording.length - read, rng)
        wave = resample(recording.wave(start, read), self.mel.fs * speed, self.mel.fs)
        wave = self.augmentation.equalise(fit_length(wave, samples), rng)
        gain = 10 ** (rng.uniform(-self.gain_db, self.gain_db) / 20)
        wave = gain * wave
        f0, voiced = recording.pitch(start + speed * self._frame_centres())
        mel = self.mel(wave)
        exact = rng.random() >= self.perturb.share
        return {
            "speech": wave,
            "mel": mel if exact else self.perturb(mel, rng),
            "exact": np.array([exact]),
            "f0": speed * f0,
            "voiced": voiced,
            "rms": np.array([gain * recording.rms]),
        }

    def _with_given_mel(self, recording: Recording, path: str, rng: np.random.Generator) -> Example:
        hop = self.mel.hop
        mel = self._read_mel(path, recording.length // hop)
        first = self._draw_start(len(mel) - self.frames, rng)
        crop = mel[first : first + self.frames]
        missing = self.frames - len(crop)
        f0, voiced = recording.pitch(first * hop + self._frame_centres())
        return {
            "speech": recording.wave(first * hop, self.frames * hop),
            "mel": np.pad(crop, ((0, missing), (0, 0)), constant_values=math.log(MEL_FLOOR)),
            "exact": np.array([False]),
            "f0": f0,
            "voiced": voiced,
            "rms": np.array([recording.rms]),
        }

    def _read_mel(self, path: str, frames: int) -> np.ndarray:
        """Read log-mels (frames, n_mels), and refuse any that do not fit their audio."""
        try:
            mel = np.load(path)
        except (OSError, ValueError, EOFError) as error:
            raise InputError(f"{path} cannot be read as a .npy file of mels: {error}") from None
        if mel.shape[1:] != (self.mel.n_mels,) or abs(len(mel) - frames) > _MOST_ODD_FRAMES:
            raise InputError(
                f"{path} has the shape {mel.shape}, but its audio needs {(frames, self.mel.n_mels)}"
            )
        if not np.isfinite(mel).all():
            raise InputError(f"{path} holds values that are not finite")
        return mel

    def _draw_start(self, spare: int, rng: np.random.Generator) -> int:
        """Return where a crop begins, if the whole is longer than the crop by `spare`."""
        spare = max(0, spare)
        return int(rng.integers(spare + 1)) if self.train else spare // 2

    def _frame_centres(self) -> np.ndarray:
        """Return the sample of a crop on which each of its frames is centred, (frames,)."""
        return (np.arange(self.frames) + 0.5) * self.mel.hop
