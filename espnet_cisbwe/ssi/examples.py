"""Turns a take of the dump into a training example."""

from typing import Any

import numpy as np
from safetensors.numpy import load_file

from espnet_cisbwe.io.config import Config
from espnet_cisbwe.registry import call_with_conf
from espnet_cisbwe.ssi.augmentation import Augmentation, centre_crop, stretch
from espnet_cisbwe.ssi.phones import CTC_BLANK
from espnet_cisbwe.ssi.streams import Preparation, encoded_streams


class SSIPreprocessor:
    """Reads one take for ESPnet's data loader.

    Args:
        config: The training config.
        train: Whether to augment the takes, as training does and validation does not.
    """

    def __init__(self, config: Config, train: bool) -> None:
        self.settings = Preparation(config)
        self.train = train
        self.streams = encoded_streams(config)
        conf = config.get("augmentation_conf") or {}
        self.augmentation = call_with_conf(Augmentation, "augmentation_conf", **conf)

    def __call__(self, uid: str, data: dict[str, Any]) -> dict[str, np.ndarray]:
        """Load a take.

        Args:
            uid: The take's id, which ESPnet passes to every preprocessor.
            data: `take` is the path of its file. `units`, if present, is its transcript as
                numbers with spaces between them. `labels`, if present, gives the state of each
                target frame in the same way, and replaces the file's phones.

        Returns:
            The inputs `emg` and `video`, as far as the model reads them, and their length in
            mel `frames`; the targets `mel`, `phones` and `units`; and whether it is `silent`.
        """
        take = load_file(data["take"])
        example = {key: take[key] for key in ("mel", "phones", "silent", "frames", *self.streams)}
        if "labels" in data:
            example["phones"] = np.array(data["labels"].split(), int)
        # The leading blank keeps a take with no transcript from being an empty array.
        example["units"] = np.array([CTC_BLANK, *data.get("units", "").split()], int)
        if self.train:
            # ESPnet seeds the global generator for each epoch and worker.
            rng = np.random.default_rng(np.random.randint(2**31))
            self._augment(example, rng)
        elif "video" in example:
            example["video"] = centre_crop(example["video"])
        return example

    def _augment(self, example: dict[str, np.ndarray], rng: np.random.Generator) -> None:
        original_frames = int(example["frames"][0])
        frames = self.augmentation.draw_frames(original_frames, rng)
        example["frames"] = np.array([frames])

        # A voiced take's targets must keep in step with it. The loss warps a silent take's.
        if not example["silent"][0]:
            example["mel"] = stretch(example["mel"], frames)
            example["phones"] = stretch(example["phones"], frames)
        if "emg" in example:
            frame_rate = self.settings.mel.frame_rate
            example["emg"] = self.augmentation.emg(example["emg"], frames, frame_rate, rng)
        if "video" in example:
            video_frames = max(1, round(len(example["video"]) * frames / original_frames))
            fps = self.settings.video.fps
            example["video"] = self.augmentation.video(example["video"], video_frames, fps, rng)
