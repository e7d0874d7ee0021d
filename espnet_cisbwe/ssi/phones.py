"""Phone sets, and a phone for each frame."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.alignments import read_phones
from espnet_cisbwe.io.files import read_text

SILENCE = "sil"
UNLABELLED = -1
# SAMPA, in which case matters: B is not b.
SPANISH = "p b t d k g m n J tS B f T D s jj x G l L r rr i j e a o u w"
_PAUSES = {"", "_", "sil", "sp", "spn", "pau", "<sil>"}


def phone_list(path: Path) -> list[str]:
    """Silence, then the phones in `path` or, if there is no such file, the Spanish ones."""
    listed = re.split(r"[\s,;]+", read_text(path) if path.exists() else SPANISH)
    phones = [phone for phone in dict.fromkeys(listed) if phone.lower() not in _PAUSES]
    if not phones:
        raise InputError(f"{path} lists no phones")
    return [SILENCE, *phones]


def frame_phones(path: Path, phones: Sequence[str], frames: int, frame_rate: float) -> np.ndarray:
    """The index in `phones` at each frame's centre; UNLABELLED where the TextGrid is not."""
    labels = np.full(frames, UNLABELLED)
    centres = (np.arange(frames) + 0.5) / frame_rate
    for start, end, label in read_phones(path):
        # Aligners mark a vowel's stress with a digit.
        spellings = [SILENCE] if label.lower() in _PAUSES else [label, label.rstrip("012")]
        phone = next((spelling for spelling in spellings if spelling in phones), None)
        if phone is None:
            raise InputError(f"{path} has the unknown phone {label!r}")
        labels[(start <= centres) & (centres < end)] = phones.index(phone)
    return labels
