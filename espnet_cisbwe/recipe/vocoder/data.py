"""Stages 2 and 3 of the vocoder recipes: from data directories to audio with its pitch."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from espnet_cisbwe.errors import InputError, import_extra
from espnet_cisbwe.recipe.audio import AudioDump, AudioFilter, DumpedAudio
from espnet_cisbwe.vocoder.examples import VocoderPreprocessor
from espnet_cisbwe.vocoder.mel import Mel
from espnet_cisbwe.vocoder.recordings import write_recording
from espnet_cisbwe.vocoder.training_mel import training_mel


class VocoderDump(AudioDump):
    """Writes each utterance with its pitch. All mels of one sampling rate share the dump."""

    suffix = ".safetensors"

    @cached_property
    def mel(self) -> Mel:
        """The spectrograms that the vocoder is to read."""
        return training_mel(self.run.config)

    @property
    def fs(self) -> int:
        return self.mel.fs

    def check(self) -> None:
        """Refuse a config that could not be trained, before any stage has spent time."""
        super().check()
        config = self.run.config
        if "generator" not in config or "fs" in config:
            raise InputError(f"{self.run.config_path} is not a vocoder's; start from conf/vocoder")
        # Building the preprocessors checks the settings of the crops and their perturbation.
        VocoderPreprocessor(config, train=True)
        VocoderPreprocessor(config, train=False)

    def begin(self) -> None:
        """Before the jobs start, make sure of the pitch tracker, without which all would fail."""
        if self.items():
            import_extra("parselmouth", "pitch")
        super().begin()

    def write(self, path: Path, wave: np.ndarray) -> None:
        write_recording(path, wave, self.fs)


class VocoderFilter(AudioFilter):
    """Keeps every recording that could be dumped and is no copy of another set's."""

    def problems(self, records: Sequence[DumpedAudio]) -> dict[str, str]:
        return {}

    def table_values(self, record: DumpedAudio) -> dict[str, object]:
        return {"speech.scp": self.dump.path(record), "utt2num_samples": record.samples}
