"""The values of a `wav.scp`: files, commands that print audio, and places in archives."""

import re
import shutil
import tempfile
import weakref
from pathlib import Path

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.audio import ArrayAudio, Audio, open_audio
from espnet_cisbwe.io.audio.opening import open_span
from espnet_cisbwe.io.pipes import run_to_file
from espnet_cisbwe.io.span import Span


def is_command(entry: str) -> bool:
    """Tell whether opening this `wav.scp` value runs a command."""
    return entry.endswith("|")


def is_plain_path(entry: str) -> bool:
    """Tell a file's name from Kaldi's `command |` and `archive:offset`."""
    return not is_command(entry) and not re.search(r":\d+$", entry)


def open_entry(entry: str, fs: int | None = None) -> Audio:
    """Open a `wav.scp` value: a file, a command that prints one, or a place in an archive.

    Args:
        entry: The value. A command is run at once, and only once.
        fs: The sampling rate of a headerless file, as for `open_audio`.
    """
    if is_plain_path(entry):
        return open_audio(Path(entry), fs)
    if is_command(entry):
        return _open_command(entry)
    return _open_in_archive(entry)


def _open_command(entry: str) -> Audio:
    """Keep the command's output in a temporary file for as long as the audio is in use."""
    folder = tempfile.mkdtemp(prefix="cisbwe-")
    try:
        output = Path(folder, "output")
        run_to_file(entry.removesuffix("|").strip(), output)
        if output.stat().st_size == 0:
            raise InputError(f"{entry} gave no audio")
        audio = open_span(Span.of_file(output, entry))
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    weakref.finalize(audio, shutil.rmtree, folder, ignore_errors=True)
    return audio


def _open_in_archive(entry: str) -> Audio:
    """Open `archive:offset`, where the offset counts bytes."""
    path, _, digits = entry.rpartition(":")
    offset = int(digits)
    archive = Span.of_file(Path(path), entry)
    head = archive.read(min(offset, archive.size), 8)
    if head.startswith(b"RIFF"):
        # kaldiio reads only 16-bit WAV, and does not notice where it is cut short.
        size = len(head) + int.from_bytes(head[4:], "little")
        return open_span(archive.part(offset, offset + size))
    # kaldiio would also unpickle an entry, which can run any code.
    if not head.startswith((b"AUDIO", b"fLaC")):
        raise InputError(f"{entry} gave no audio: the archive holds none at that offset")
    import kaldiio

    try:
        fs, samples = kaldiio.load_mat(entry)
    except Exception as error:  # kaldiio lets through whatever its parsers raise.
        raise InputError(f"{entry} gave no audio: {error or type(error).__name__}") from None
    return ArrayAudio(samples, fs, entry)
