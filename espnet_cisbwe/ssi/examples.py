"""From a dumped take to a training example."""

from typing import Any

import numpy as np
from safetensors.numpy import load_file

from espnet_cisbwe.io.config import Config
from espnet_cisbwe.registry import call_with_conf
from espnet_cisbwe.ssi.augmentation import Augmentation, centre_crop, stretch
from espnet_cisbwe.ssi.streams import Preparation, encoded_streams


class SSIPreprocessor:
    def __init__(self, config: Config, train: bool) -> None:
        self.settings, self.train = Preparation(config), train
        self.streams = encoded_streams(config)
        conf = config.get("augmentation_conf") or {}
        self.augmentation = call_with_conf(Augmentation, "augmentation_conf", **conf)

    def __call__(self, uid: str, data: dict[str, Any]) -> dict[str, np.ndarray]:
        take = load_file(data["take"])
        example = {key: take[key] for key in ("mel", "phones", "silent", "frames", *self.streams)}
        # The leading blank keeps a take with no transcript from being an empty array.
        example["units"] = np.array([0, *data.get("units", "").split()], int)
        if self.train:
            self._augment(example, np.random.default_rng(np.random.randint(1 << 31)))
        elif "video" in example:
            example["video"] = centre_crop(example["video"])
        return example

    def _augment(self, example: dict[str, np.ndarray], rng: np.random.Generator) -> None:
        before = int(example["frames"][0])
        frames = self.augmentation.draw_frames(before, rng)
        example["frames"] = np.array([frames])
        if not example["silent"][0]:
            example |= {key: stretch(example[key], frames) for key in ("mel", "phones")}
        if "emg" in example:
            rate = self.settings.mel.frame_rate
            example["emg"] = self.augmentation.emg(example["emg"], frames, rate, rng)
        if "video" in example:
            count = max(1, round(len(example["video"]) * frames / before))
            example["video"] = self.augmentation.video(
                example["video"], count, self.settings.video.fps, rng
            )
