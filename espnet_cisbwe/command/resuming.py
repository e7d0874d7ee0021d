"""Knowing, from an output's mark alone, whether a run would only write it again.

Besides the model and the settings, the mark holds a digest of the input, and the band that was
found in it. Nothing is kept anywhere else, so a run may be killed, and its folders may be moved.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from espnet_cisbwe.command.conversions import Conversion
from espnet_cisbwe.inference.controls import Finding
from espnet_cisbwe.io.audio.suffixes import HEADERLESS
from espnet_cisbwe.io.files import file_digest
from espnet_cisbwe.io.marks import copy_mark, make_mark
from espnet_cisbwe.io.provenance import DIGEST_DIGITS, SYNTHETIC_BAND

# The band is known only when the file has been written, so each value takes five characters.
_WHOLE_BAND = "whole"
_BAND = re.compile(r"; input_band (\d{5});")


def lowest_cutoff(findings: Sequence[Finding]) -> int | None:
    """Return where the narrowest channel's band ended, in Hz, or None if all were full-band."""
    return min((round(each.cutoff) for each in findings if each.cutoff), default=None)


class OutputMark:
    """The mark of one conversion's output.

    Args:
        made_with: The model and the settings.
    """

    def __init__(self, conversion: Conversion, made_with: Mapping[str, object]) -> None:
        self._digest = _input_digest(conversion)
        self._made_with = {**made_with, "input_suffix": _headerless_suffix(conversion)}

    def text(self, cutoff: int | None = None) -> str:
        """Return the mark, whose length does not depend on the cut-off that was found."""
        band = _WHOLE_BAND if cutoff is None else f"{cutoff:05d}"
        about_input = {"input_sha1": self._digest, "input_band": band}
        return make_mark(SYNTHETIC_BAND, {**self._made_with, **about_input})

    def is_on(self, paths: Sequence[Path]) -> bool:
        """Tell whether all these files were made from the present input, in the same way."""
        if self._digest is None or not all(path.is_file() for path in paths):
            return False
        return all(copy_mark(path) == self.text(marked_cutoff(path)) for path in paths)


def marked_cutoff(output: Path) -> int | None:
    """Return the `lowest_cutoff` that an output's mark gives."""
    band = _BAND.search(copy_mark(output) or "")
    return int(band[1]) if band else None


def _headerless_suffix(conversion: Conversion) -> str | None:
    """Return the suffix, if it alone says how the bytes are read: a.ul is not the sound of a.al."""
    file = conversion.source_file
    suffix = file.suffix.lower() if file else None
    return suffix if suffix in HEADERLESS else None


def _input_digest(conversion: Conversion) -> str | None:
    """Hash an input file. What a command will print cannot be known without running it."""
    file = conversion.source_file
    try:
        return file_digest(file)[:DIGEST_DIGITS] if file and file.is_file() else None
    except OSError:
        return None  # Opening it as audio will say why.
