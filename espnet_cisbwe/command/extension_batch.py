"""Extending the bandwidth of files on disk."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from espnet_cisbwe.command.batch import Batch, Outcome, Progress, with_progress
from espnet_cisbwe.command.conversions import Conversion
from espnet_cisbwe.command.extension import ConfiguredExtender, ExtensionSettings
from espnet_cisbwe.command.grouping import make_groups
from espnet_cisbwe.command.options import FileOptions
from espnet_cisbwe.command.plan import plan_audio
from espnet_cisbwe.dsp.resample import resample, resampled_length
from espnet_cisbwe.inference.engine import MOST_THREADS, available_threads
from espnet_cisbwe.io.audio import Audio, open_audio
from espnet_cisbwe.io.audio_output import write_blocks
from espnet_cisbwe.io.entries import open_entry
from espnet_cisbwe.io.model_files import ModelFiles
from espnet_cisbwe.io.provenance import SYNTHETIC_BAND, output_mark

# torch uses all the cores by itself, so a second worker only overlaps the reading and writing.
_TORCH_WORKERS = 2
# With speech less than this many dB above the noise, the summary suggests denoising.
_NOISY_SNR = 20


def extension_batch(
    model: ModelFiles, options: FileOptions, settings: ExtensionSettings, device: str
) -> Batch:
    """Find the inputs, check that the outputs can be written, and load the model."""
    plan = plan_audio(options)
    plan.check(options)

    # Whole files side by side use the cores better than threads within one file do.
    cores = available_threads()
    workers = min(cores if model.graph else _TORCH_WORKERS, len(plan.conversions))
    threads = max(1, min(cores // workers, MOST_THREADS))
    extender = ConfiguredExtender(model, settings, device, threads)
    mark = output_mark(SYNTHETIC_BAND, model, asdict(settings) | {"fs": extender.fs})
    converter = _Converter(extender, plan.conversions, options, settings, mark)
    return Batch(plan, extender.fs, converter.convert, mark, workers)


class _Converter:
    """Reads an input, extends it and writes the output. Several threads may share one."""

    def __init__(
        self,
        extender: ConfiguredExtender,
        conversions: Sequence[Conversion],
        options: FileOptions,
        settings: ExtensionSettings,
        mark: str,
    ) -> None:
        self._settings = settings
        self._extender = extender
        self._options = options
        self._mark = mark
        self._groups = {}
        if extender.likes_batches:
            self._groups = make_groups(extender, conversions, self._open_source)

    def convert(self, conversion: Conversion, progress: Progress) -> Outcome:
        fs = self._extender.fs
        extension = self._groups[conversion].take(conversion) if self._groups else None
        if extension is None:
            extension = self._extender.extend(self._open_source(conversion))
        audio = extension.audio

        expected_samples = resampled_length(audio.samples, audio.fs, fs)
        blocks = with_progress(extension.blocks, expected_samples, progress)
        loud_samples = write_blocks(
            conversion.output, blocks, fs, audio.channels, self._options.subtype, self._mark
        )
        if self._options.plot:
            _plot(conversion, audio, self._mark)

        findings = extension.findings()
        outcome = Outcome(conversion, audio.samples / audio.fs, findings, loud_samples)
        snrs = [finding.snr for finding in findings if finding.snr is not None]
        # The cleanest channel decides, as a silent party's channel holds nothing but noise.
        outcome.is_noisy = not self._settings.denoise and max(snrs, default=np.inf) < _NOISY_SNR
        outcome.warnings += audio.notes
        # A user who chose a lower rate than the model's already knows what it leaves out.
        rate_was_chosen = self._settings.fs is not None
        has_full_band = any(finding.cutoff is None for finding in findings)
        if audio.fs > fs and not rate_was_chosen and has_full_band:
            outcome.warnings.append(f"{audio.name} loses what it holds above {fs // 2} Hz")
        return outcome

    def _open_source(self, conversion: Conversion) -> Audio:
        if isinstance(conversion.source, Path):
            return open_audio(conversion.source, self._options.input_fs)
        return open_entry(conversion.source, self._options.input_fs)


def _plot(conversion: Conversion, before: Audio, mark: str) -> None:
    """Save spectrograms of the input and the output, side by side."""
    from espnet_cisbwe.metrics.plot import PLOT_SECONDS, plot_spectrograms

    after = open_audio(conversion.output)
    waves = {
        "before": resample(_beginning(before, PLOT_SECONDS), before.fs, after.fs),
        "after": _beginning(after, PLOT_SECONDS),
    }
    plot_spectrograms(conversion.plot, waves, after.fs, mark)


def _beginning(audio: Audio, seconds: float) -> np.ndarray:
    """Read at least the first `seconds` of a recording, with its channels averaged: (samples,)."""
    wave = np.zeros(0, np.float32)
    for block in audio.blocks():
        wave = np.append(wave, block.mean(axis=1))
        if len(wave) > seconds * audio.fs:
            break
    return wave
