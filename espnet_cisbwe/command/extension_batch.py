"""Extending the bandwidth of files on disk."""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np

from espnet_cisbwe.command.batch import Batch, Progress, with_progress
from espnet_cisbwe.command.conversions import Conversion
from espnet_cisbwe.command.extension import ConfiguredExtender, ExtensionSettings
from espnet_cisbwe.command.grouping import make_groups
from espnet_cisbwe.command.options import FileOptions
from espnet_cisbwe.command.outcome import Outcome
from espnet_cisbwe.command.plan import plan_audio
from espnet_cisbwe.command.resuming import OutputMark, lowest_cutoff, marked_cutoff
from espnet_cisbwe.dsp.resample import resample, resampled_length
from espnet_cisbwe.errors import import_extra
from espnet_cisbwe.inference.engine import MOST_THREADS
from espnet_cisbwe.io.audio import Audio, open_audio
from espnet_cisbwe.io.audio.suffixes import HEADERLESS
from espnet_cisbwe.io.audio_output import write_blocks
from espnet_cisbwe.io.entries import open_entry
from espnet_cisbwe.io.marks import make_mark
from espnet_cisbwe.io.model_files import ModelFiles
from espnet_cisbwe.io.original import Original, read_original
from espnet_cisbwe.io.provenance import SYNTHETIC_BAND
from espnet_cisbwe.io.span import Span
from espnet_cisbwe.threads import available_threads

# torch uses all the cores by itself, so a second worker only overlaps the reading and writing.
_TORCH_WORKERS = 2
# With speech less than this many dB above the noise, the summary suggests denoising.
_NOISY_SNR = 20


def extension_batch(
    model: ModelFiles,
    options: FileOptions,
    settings: ExtensionSettings,
    device: str,
    jobs: int | None = None,
) -> Batch:
    """Find the inputs, check that the outputs can be written, and load the model.

    Args:
        jobs: How many cores to use. By default, all of them.
    """
    if options.plot:
        import_extra("matplotlib", "train")
    plan = plan_audio(options)
    plan.check(options)

    # Whole files side by side use the cores better than threads within one file do.
    cores = jobs or available_threads()
    workers = min(cores, len(plan.conversions))
    if not model.graph:
        workers = min(workers, _TORCH_WORKERS)
    threads = max(1, min(cores // workers, MOST_THREADS))
    extender = ConfiguredExtender(model, settings, device, threads)
    made_with = extender.made_with | {"subtype": options.subtype, "input_fs": options.input_fs}
    converter = _Converter(extender, plan.conversions, options, settings, made_with)
    return Batch(
        plan, extender.fs, converter.convert, make_mark(SYNTHETIC_BAND, made_with), workers
    )


class _Converter:
    """Reads an input, extends it and writes the output. Several threads may share one.

    Args:
        made_with: The model and all the options on which an output depends.
    """

    def __init__(
        self,
        extender: ConfiguredExtender,
        conversions: Sequence[Conversion],
        options: FileOptions,
        settings: ExtensionSettings,
        made_with: Mapping[str, object],
    ) -> None:
        self._settings = settings
        self._extender = extender
        self._options = options
        self._mark = cache(partial(OutputMark, made_with=made_with))
        self._groups = {}
        if extender.likes_batches:
            pending = [each for each in conversions if not self._is_current(each)]
            self._groups = make_groups(extender, pending, self._open_source)

    def convert(self, conversion: Conversion, progress: Progress) -> Outcome:
        if self._is_current(conversion):
            progress(1)
            return Outcome(conversion, cutoff=marked_cutoff(conversion.output), was_current=True)
        mark = self._mark(conversion)
        fs = self._extender.fs
        group = self._groups.get(conversion)
        taken = group.take(conversion) if group else None
        extension = taken or self._extender.extend(self._open_source(conversion))
        audio = extension.audio
        original = _original(conversion, audio, fs)

        def final_mark() -> str:
            return mark.text(lowest_cutoff(extension.findings()))

        expected_samples = resampled_length(audio.samples, audio.fs, fs)
        loud_samples = write_blocks(
            conversion.output,
            with_progress(extension.blocks, expected_samples, progress),
            fs,
            audio.channels,
            self._options.subtype,
            mark.text(),
            final_mark,
            original,
        )
        if self._options.plot:
            _plot(conversion, audio, final_mark())

        findings = extension.findings()
        outcome = Outcome(conversion, audio.samples / audio.fs, findings, loud_samples)
        outcome.cutoff = lowest_cutoff(findings)
        if original:
            outcome.warnings += original.losses(conversion.output)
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

    def _is_current(self, conversion: Conversion) -> bool:
        """Tell whether the files are already there. `Plan.check` has seen that they are whole."""
        if self._options.overwrite:
            return False
        plots = [conversion.plot] if self._options.plot else []
        return self._mark(conversion).is_on([conversion.output, *plots])

    def _open_source(self, conversion: Conversion) -> Audio:
        if isinstance(conversion.source, Path):
            return open_audio(conversion.source, self._options.input_fs)
        return open_entry(conversion.source, self._options.input_fs)


def _original(conversion: Conversion, audio: Audio, output_fs: int) -> Original | None:
    """Describe what the input holds besides its sound, if it is a file with a header."""
    file = conversion.source_file
    if file is None or file.suffix.lower() in HEADERLESS:
        return None
    return read_original(Span.of_file(file), output_fs / audio.fs, audio.origin)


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
