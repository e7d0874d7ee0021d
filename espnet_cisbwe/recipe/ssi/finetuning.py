"""The optional end of stage 5, which fine-tunes the vocoder on the model's own predictions."""

import sys
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from espnet_cisbwe.dsp.resample import fit_length
from espnet_cisbwe.errors import InputError, import_extra
from espnet_cisbwe.io.config import Config, read_config, with_overrides, write_config
from espnet_cisbwe.io.entries import open_entry
from espnet_cisbwe.io.files import atomic_path, file_digest, file_name
from espnet_cisbwe.io.kaldi import write_table
from espnet_cisbwe.io.model_files import OWN_VOCODER, ModelFiles, find_model
from espnet_cisbwe.metrics.spectrogram import warp
from espnet_cisbwe.recipe.fingerprints import fingerprint
from espnet_cisbwe.recipe.launching import Launcher
from espnet_cisbwe.recipe.packing import write_for_inference
from espnet_cisbwe.recipe.records import in_set
from espnet_cisbwe.recipe.run import TRAINING_SETS, split_words
from espnet_cisbwe.recipe.ssi.data import DumpedTake, SSIDump, SSIFilter
from espnet_cisbwe.recipe.ssi.predicting import load_synthesizer, streams_of
from espnet_cisbwe.recipe.stage import ParallelStage
from espnet_cisbwe.recipe.task import find_task
from espnet_cisbwe.recipe.training import Train, settings_that_matter
from espnet_cisbwe.vocoder.examples import VocoderPreprocessor
from espnet_cisbwe.vocoder.hiftnet_files import find_chosen_vocoder
from espnet_cisbwe.vocoder.recordings import write_recording

# The files that the vocoder's trainer reads for each take, by the names that it expects.
_SUFFIXES = {"speech": ".safetensors", "mel": ".npy"}
_FINGERPRINT_DIGITS = 8


def require_hiftnet(vocoder: str) -> None:
    """Refuse to fine-tune a vocoder that has no weights."""
    if not vocoder.startswith("hiftnet"):
        raise InputError(f"--finetune_vocoder needs a HiFTNet, not --vocoder {vocoder}")


class VocoderFinetune(ParallelStage[DumpedTake, int, None]):
    """Teaches a HiFTNet to turn the predicted mels of the training takes into their real audio.

    The jobs write those pairs, and the vocoder task then trains on them. The result goes into
    the experiment's `OWN_VOCODER` folder, where everything that loads the model finds it.
    """

    name = "finetune"
    number = 5
    title = "fine-tune the vocoder"

    @property
    def wanted(self) -> bool:
        return self.run.options.finetune_vocoder

    @property
    def folder(self) -> Path:
        return self.run.experiment / "vocoder_training"

    @property
    def gpus(self) -> int:
        return int(self.run.options.gpu_inference)

    def check(self) -> None:
        """Refuse a vocoder or a config that could not be trained, before any stage spends time."""
        import_extra("parselmouth", "pitch")
        VocoderPreprocessor(self._config, train=True)

    def inputs(self) -> object:
        """Return what the vocoder is made from. Fine-tuning resumes only if this is unchanged."""
        weights = [self.run.stage(Train).checkpoint(), self._start.require_weights()]
        return [settings_that_matter(self._config), *map(file_digest, weights)]

    def items(self) -> list[DumpedTake]:
        """Return the training and validation takes."""
        return [take for take in self.run.stage(SSIFilter).result if take.set in TRAINING_SETS]

    def begin(self) -> None:
        """Before the jobs start, stop another run's stage 2 from replacing the takes."""
        self.run.stage(SSIDump).note_reader(self.lock_file, TRAINING_SETS)

    def work(self, items: Sequence[DumpedTake]) -> Iterator[int]:
        """Write each take's audio and its predicted mels, and yield the number of its samples."""
        dump = self.run.stage(SSIDump)
        mel = dump.preparation.mel
        synthesizer = load_synthesizer(self.run.stage(Train).checkpoint(), self.run.device)
        for record in items:
            take = load_file(dump.path(record))
            prepare = streams_of(take, dump.preparation)
            predicted = synthesizer.transduce_prepared(prepare, record.frames).mel
            if record.silent:
                # The audio is the voiced partner's, which has its own timing.
                predicted = predicted[warp(predicted, take["mel"])]
            with atomic_path(self._path(record, "mel")) as partial:
                np.save(partial, predicted)
            wave = dump.read_speech(open_entry(dump.recordings[record.set, record.id]))
            wave = fit_length(wave / max(1.0, np.abs(wave).max()), len(predicted) * mel.hop)
            write_recording(self._path(record, "speech"), wave, mel.fs)
            yield len(wave)

    def read_part(self, stored: Any) -> int:
        return stored

    def perform(self, launcher: Launcher) -> None:
        """Write the pairs, train on them, and keep the result with the model."""
        self.begin()
        data_options = self._write_tables(self.gather_parts(launcher))
        # Other settings train in another folder, so a training is never lost or wrongly resumed.
        training = self.folder / fingerprint(self.inputs())[:_FINGERPRINT_DIGITS]
        config_file = training / "train.yaml"
        options = {"output_dir": str(training), "resume": True}
        write_config(config_file, self._config | data_options | options)

        task = find_task("vocoder")
        log = training / "train.log"
        print(f"training the vocoder (log: {log})", flush=True)
        trainer = [sys.executable, "-m", task.trainer, "--config", str(config_file)]
        launcher.run_training(trainer, self.run.options.ngpu, self.run.options.num_nodes, log)
        write_for_inference(find_model(training), task, self.run.experiment / OWN_VOCODER)

    @cached_property
    def _start(self) -> ModelFiles:
        options = self.run.options
        require_hiftnet(options.vocoder)
        mel = self.run.stage(SSIDump).preparation.mel
        return find_chosen_vocoder(options.vocoder, options.vocoder_file, mel)

    @cached_property
    def _config(self) -> Config:
        """The vocoder's training config, with the network and the mel of the starting vocoder."""
        path = self.run.find_config(Path(self.run.options.vocoder_config))
        overrides = split_words(self.run.options.vocoder_args, "--vocoder_args")
        config = with_overrides(read_config(path), overrides)
        if "generator" not in config or config["generator"] is not None:
            raise InputError(f"{path} is not for fine-tuning; start from conf/vocoder/speaker.yaml")
        start = str(self._start.require_weights().absolute())
        return config | {"init_model": start, "mel_conf": self._start.config["mel_conf"]}

    def _path(self, record: DumpedTake, kind: str) -> Path:
        return self.folder / record.set / kind / file_name(record.id, _SUFFIXES[kind])

    def _write_tables(self, samples: Sequence[int]) -> Config:
        """List the takes' files and their `samples`, and return the options that name the lists."""
        lengths = dict(zip(self.items(), samples, strict=True))
        options: Config = {}
        for name in TRAINING_SETS:
            records = in_set(self.items(), name)
            shapes = self.folder / name / "shape"
            write_table(shapes, {record.id: lengths[record] for record in records})
            tables = []
            for kind in _SUFFIXES:
                table = self.folder / name / f"{kind}.scp"
                write_table(table, {record.id: self._path(record, kind) for record in records})
                tables.append([str(table), kind, "text"])
            options[f"{name}_shape_file"] = [str(shapes)]
            options[f"{name}_data_path_and_name_and_type"] = tables
        return options
