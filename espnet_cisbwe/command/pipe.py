"""Extending audio that comes from standard input, or goes to standard output."""

import itertools
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from espnet_cisbwe.command.extension import ConfiguredExtender, ExtensionSettings
from espnet_cisbwe.command.overwriting import refuse_replacing
from espnet_cisbwe.command.pcm_input import RAW_SUBTYPE, PcmInput
from espnet_cisbwe.dsp.limiter import Limiter
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.inference.stream import Stream
from espnet_cisbwe.io import wav_output
from espnet_cisbwe.io.audio import open_audio
from espnet_cisbwe.io.audio_output import FLOAT_SUBTYPES, output_format, write_blocks
from espnet_cisbwe.io.marks import is_our_output, make_mark
from espnet_cisbwe.io.model_files import ModelFiles
from espnet_cisbwe.io.provenance import SYNTHETIC_BAND
from espnet_cisbwe.wording import counted

# The name that stands for standard input or standard output.
STANDARD_STREAM = Path("-")


@dataclass(frozen=True)
class PipeOptions:
    """One input and one output, of which one or both are `STANDARD_STREAM`.

    Attributes:
        format: "wav" or "raw". By default, standard output is raw only if standard input is.
        subtype: As in `FileOptions`, like `input_fs` and `overwrite`.
        channels: How many raw PCM on standard input has.
    """

    input: Path
    output: Path
    format: str | None
    subtype: str | None
    input_fs: int | None
    channels: int | None
    overwrite: bool

    def check(self) -> None:
        """Raise `InputError` if the output cannot be written, before any input is used up."""
        if self.input == STANDARD_STREAM and sys.stdin.isatty():
            raise InputError("- reads from a pipe, as in: cisbwe - -o a.wav <call.wav")
        if self.input != STANDARD_STREAM and self.channels not in (None, 1):
            raise InputError("--channels applies to standard input only")
        if self.output != STANDARD_STREAM:
            output_format(self.output, self.subtype)
            if _is_standard_input(self.output):
                raise InputError(f"{self.output} is an input; name another output")
            refuse_replacing([self.output], is_our_output, self.overwrite)
        elif sys.stdout.isatty():
            raise InputError("-o - would print sound in the terminal; pipe it, or name a file")
        elif self.format not in (None, "wav", "raw"):
            raise InputError(f"standard output takes --format wav or raw, not {self.format}")
        elif self.subtype not in (None, *wav_output.ENCODINGS):
            raise InputError(
                f"standard output takes a --subtype of {', '.join(wav_output.ENCODINGS)}"
            )


def _is_standard_input(path: Path) -> bool:
    """Tell whether the shell has connected this file to standard input."""
    try:
        return os.path.samestat(path.stat(), os.fstat(sys.stdin.fileno()))
    except OSError:
        return False


def run_pipe(
    model: ModelFiles, options: PipeOptions, settings: ExtensionSettings, device: str
) -> None:
    """Extend the input until it ends."""
    options.check()
    extender = ConfiguredExtender(model, settings, device, threads=1)
    mark = make_mark(SYNTHETIC_BAND, extender.made_with)
    if options.input != STANDARD_STREAM:
        audio = open_audio(options.input, options.input_fs)
        blocks = extender.extend(audio).blocks
        _print_sound(blocks, extender.fs, audio.channels, options, mark, has_header=True)
        for note in audio.notes:
            print(f"warning: {note}", file=sys.stderr)
        return

    source = PcmInput(options.input_fs, options.channels)
    faults: list[InputError] = []
    blocks = _extended(source, extender.stream(source.fs, source.channels), faults)
    if options.output == STANDARD_STREAM:
        _print_sound(blocks, extender.fs, source.channels, options, mark, source.has_header)
    else:
        first = next(filter(len, blocks), None)
        if first is None:  # The program that feeds us has failed, so an earlier output must stay.
            raise InputError(f"standard input holds no samples, so {options.output} is not written")
        blocks = itertools.chain([first], blocks)
        loud_samples = write_blocks(
            options.output, blocks, extender.fs, source.channels, options.subtype, mark
        )
        _note_limiting(loud_samples)
    if faults:
        raise faults[0]


def _extended(source: PcmInput, stream: Stream, faults: list[InputError]) -> Iterator[np.ndarray]:
    """Yield blocks (samples, channels). A fault in the input ends them, and joins `faults`."""
    try:
        yield from map(stream, source.blocks())
    except InputError as error:
        faults.append(error)  # A pipe cannot be read again, so all that came before is kept.
    yield stream.flush().reshape(-1, source.channels)


def _print_sound(
    blocks: Iterator[np.ndarray],
    fs: int,
    channels: int,
    options: PipeOptions,
    mark: str,
    has_header: bool,
) -> None:
    """Write each block (samples, channels) to standard output as soon as it is ready."""
    subtype = options.subtype or RAW_SUBTYPE
    limiter = Limiter(fs, channels)
    if subtype not in FLOAT_SUBTYPES:
        blocks = limiter.run(blocks)
    output = sys.stdout.buffer
    is_wav = has_header if options.format is None else options.format == "wav"
    if is_wav:
        metadata = wav_output.metadata_chunks({"comment": mark})
        wav_output.write_wav(output, blocks, fs, channels, subtype, metadata)
    else:
        for block in blocks:
            output.write(wav_output.encode(block, fs, subtype))
            output.flush()
    _note_limiting(limiter.loud_samples)


def _note_limiting(loud_samples: int) -> None:
    if loud_samples:
        print(
            f"note: the level was lowered briefly where {counted(loud_samples, 'sample')} "
            "would have clipped",
            file=sys.stderr,
        )
