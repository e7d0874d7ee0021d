"""The order of channels. Every reader gives that of a WAV file, which is also SMPTE's."""

from collections.abc import Sequence

# FFmpeg's names for the loudspeakers, in the order of the bits of a WAV file's channel mask.
_WAV_ORDER = ("FL", "FR", "FC", "LFE", "BL", "BR", "FLC", "FRC", "BC", "SL", "SR")

# The loudspeakers of Ogg Vorbis and Opus, from section 4.3.9 of the Vorbis I specification.
VORBIS_SPEAKERS = {
    3: ("FL", "FC", "FR"),
    5: ("FL", "FC", "FR", "BL", "BR"),
    6: ("FL", "FC", "FR", "BL", "BR", "LFE"),
    7: ("FL", "FC", "FR", "SL", "SR", "BC", "LFE"),
    8: ("FL", "FC", "FR", "SL", "SR", "BL", "BR", "LFE"),
}


def wav_order(speakers: Sequence[str]) -> list[int] | None:
    """Return the indices that put channels for these loudspeakers into WAV's order.

    Returns None if they are in that order already, or are not all known loudspeakers.
    """
    if not set(speakers) <= set(_WAV_ORDER):
        return None
    stored = list(range(len(speakers)))
    order = sorted(stored, key=lambda channel: _WAV_ORDER.index(speakers[channel]))
    return None if order == stored else order
