"""The sets of phones (speech sounds), and the phone that is spoken in each frame."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.alignments import read_phones
from espnet_cisbwe.io.files import read_text

SILENCE = "sil"
# The label of a frame whose phone is not known.
UNLABELLED = -1
# A CTC head predicts text units instead of phones. This one means "no new unit".
CTC_BLANK = 0
# The 29 symbols of Aholab's Spanish synthesiser, in SAMPA, where case matters: B is not b.
SPANISH = "p b t d k g m n J tS B f T D s jj x G l L r rr i j e a o u w"
# What various aligners write for a pause.
_PAUSES = {"", "_", "sil", "sp", "spn", "pau", "<sil>", "<eps>"}


def phone_list(path: Path) -> list[str]:
    """Return silence and then the phones in `path`, or the Spanish ones if it does not exist."""
    text = read_text(path) if path.exists() else SPANISH
    distinct = dict.fromkeys(re.split(r"[\s,;]+", text))
    phones = [phone for phone in distinct if not is_pause(phone)]
    if not phones:
        raise InputError(f"{path} lists no phones")
    return [SILENCE, *phones]


def frame_phones(path: Path, phones: Sequence[str], frames: int, frame_rate: float) -> np.ndarray:
    """Label each frame with the phone that is spoken at its centre.

    Args:
        path: A TextGrid file, which gives each phone's start and end.
        phones: The corpus's phones, as `phone_list` returns them.
        frames: The number of frames to label.
        frame_rate: Frames in a second.

    Returns:
        Indices into `phones`, (frames,). A frame outside the TextGrid is `UNLABELLED`.
    """
    labels = np.full(frames, UNLABELLED)
    centres = (np.arange(frames) + 0.5) / frame_rate
    for start, end, label in read_phones(path):
        phone = phone_of(label, phones)
        if phone not in phones:
            raise InputError(f"{path} has the unknown phone {label!r}")
        labels[(start <= centres) & (centres < end)] = phones.index(phone)
    return labels


def is_pause(label: str) -> bool:
    """Tell whether a label is one that aligners write where nothing is said."""
    return label.lower() in _PAUSES


def phone_of(label: str, phones: Collection[str]) -> str:
    """Return the name among `phones` that a label stands for, if there is one."""
    if is_pause(label):
        return SILENCE
    if label in phones:
        return label
    # Aligners mark a vowel's stress with a digit.
    return label.rstrip("012")
