"""The suffixes of audio files, and what they say about files that have no header."""

from dataclasses import dataclass

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.containers import VIDEO_FILE_SUFFIXES

_TELEPHONE_FS = 8000


@dataclass(frozen=True)
class Headerless:
    """A way to store one channel of little-endian samples with no header.

    Attributes:
        subtype: libsndfile's name for the encoding.
        fs: The customary rate, if there is one.
        fs_in_name: Whether the suffix spells out the rate, which then cannot be overridden.
    """

    subtype: str
    fs: int | None = None
    fs_in_name: bool = False

    def rate(self, name: str, given_fs: int | None) -> int:
        """Choose between the rate that the user gave and the customary one."""
        fs = self.fs if self.fs_in_name or given_fs is None else given_fs
        if fs is None:
            raise InputError(
                f"{name} has no header to give its sampling rate; convert it to WAV, or pass "
                f"--input_fs to cisbwe, which then reads it as mono {self.subtype}"
            )
        if fs <= 0:
            raise InputError(f"{name} cannot have a sampling rate of {fs} Hz")
        return fs


def _split(suffixes: str) -> set[str]:
    return set(suffixes.split())


# Asterisk ends a suffix with the rate in kHz.
_ASTERISK_RATES = (12000, 16000, 24000, 32000, 44100, 48000, 96000, 192000)

# The names are those that sox and Asterisk use.
HEADERLESS = {
    **dict.fromkeys(_split(".ul .ulaw .ulw .mulaw .mu"), Headerless("ULAW", _TELEPHONE_FS)),
    **dict.fromkeys(_split(".al .alaw .alw"), Headerless("ALAW", _TELEPHONE_FS)),
    ".vox": Headerless("VOX_ADPCM", _TELEPHONE_FS),
    ".gsm": Headerless("GSM610", _TELEPHONE_FS),
    **dict.fromkeys(_split(".sln .slin"), Headerless("PCM_16", _TELEPHONE_FS)),
    **{f".sln{fs // 1000}": Headerless("PCM_16", fs, fs_in_name=True) for fs in _ASTERISK_RATES},
    **dict.fromkeys(_split(".raw .pcm .sw .s16"), Headerless("PCM_16")),
    **dict.fromkeys(_split(".ub .u8"), Headerless("PCM_U8")),
    **dict.fromkeys(_split(".sb .s8"), Headerless("PCM_S8")),
    ".s24": Headerless("PCM_24"),
    ".s32": Headerless("PCM_32"),
    ".f32": Headerless("FLOAT"),
}

# libsndfile is tried on these first. FFmpeg reads all the others.
SOUNDFILE_SUFFIXES = _split(
    ".wav .wave .bwf .amb .w64 .rf64 .flac .aif .aiff .aifc .aiffc .au .snd .caf "
    ".sph .nist .voc .8svx .ircam .sf .paf"
)
_OGG = _split(".ogg .oga .opus .spx .vorbis")
_COMPRESSED = _split(
    ".mp3 .mp2 .mpa .mpga .m4a .m4b .m4r .aac .adts .ac3 .eac3 .dts .wma .mka .weba .wv .tta "
    ".ape .shn .amr .amr-nb .amr-wb .anb .awb .3ga .g722 .g729 .lbc .qcp .dss .oma .ra .sox"
)

AUDIO_SUFFIXES = SOUNDFILE_SUFFIXES | _OGG | _COMPRESSED | VIDEO_FILE_SUFFIXES | set(HEADERLESS)
