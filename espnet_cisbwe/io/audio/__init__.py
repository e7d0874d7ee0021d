"""Reading audio in blocks. Start at `open_audio`, which chooses a reader for a file."""

from espnet_cisbwe.io.audio.base import ArrayAudio, Audio
from espnet_cisbwe.io.audio.opening import open_audio
from espnet_cisbwe.io.audio.suffixes import AUDIO_SUFFIXES

__all__ = ["AUDIO_SUFFIXES", "ArrayAudio", "Audio", "open_audio"]
