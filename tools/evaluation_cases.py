"""The inputs on which tools/evaluate.py measures an extender, each with its true wideband form."""

import gzip
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
from scipy import signal

from espnet_cisbwe.bwe.data.noise import at_snr
from espnet_cisbwe.dsp.resample import fit_length, resample, through_rate
from espnet_cisbwe.io.audio import AUDIO_SUFFIXES, open_audio
from espnet_cisbwe.io.files import find_files
from espnet_cisbwe.io.kaldi import read_data_dir

FULL_FS = 48000
WIDEBAND_FS = 16000
TELEPHONE_FS = 8000

# Commands that turn in.wav into out.*, as other people's narrowband files come about.
CHANNELS = {
    "G.711, 300-3400 Hz": "sox -R in.wav -e u-law out.wav rate 8000 sinc 300-3400",
    "AMR, 7.4 kbit/s": "sox -R in.wav -r 8000 -C 4 a.amr-nb && sox a.amr-nb out.wav trim 40s",
    "GSM": "sox -R in.wav -r 8000 out.gsm",
    "G.726, 32 kbit/s": "ffmpeg -i in.wav -ar 8000 -c:a g726 -b:a 32k a.wav && "
    "ffmpeg -i a.wav out.wav",
    "Opus, 12 kbit/s": "ffmpeg -i in.wav -ar 8000 -b:a 12k out.opus",
    "MP3, 16 kbit/s": "ffmpeg -i in.wav -ar 8000 -b:a 16k out.mp3",
    "AAC, 16 kbit/s": "ffmpeg -i in.wav -ar 8000 -b:a 16k out.m4a",
}
VOICES = {"en": "en_US_f_Allison", "es": "es_MX_f_Allison", "fr": "fr_CA_f_June"}
# A line of Asterisk's list whose text holds only words, and no description of a sound.
_PROMPT_LINE = re.compile(r"^([\w/-]+): *([^][<>()\n]+)$", re.M)
_PROMPT_SECONDS = (1, 8)


class Case(NamedTuple):
    """An input at `narrow_fs` that ends at `cutoff` Hz, and its original at `fs`."""

    narrow: np.ndarray
    narrow_fs: int
    cutoff: float
    reference: np.ndarray
    fs: int
    text: str | None = None


def read_corpus(folder: Path) -> list[np.ndarray]:
    """Return a data directory's recordings at FULL_FS."""
    recordings = (open_audio(Path(utterance.audio)) for utterance in read_data_dir(folder))
    return [resample(audio.mono(), audio.fs, FULL_FS) for audio in recordings]


def at_rates(wave: np.ndarray, narrow_fs: int, fs: int) -> Case:
    """Make an input and a reference by resampling `wave`."""
    narrow = resample(wave, FULL_FS, narrow_fs)
    return Case(narrow, narrow_fs, narrow_fs / 2, resample(wave, FULL_FS, fs), fs)


def through_command(wave: np.ndarray, command: str) -> Case:
    """Make an input with one of CHANNELS."""
    with tempfile.TemporaryDirectory() as folder:
        soundfile.write(f"{folder}/in.wav", wave, FULL_FS)
        subprocess.run(command, shell=True, cwd=folder, check=True, capture_output=True)
        audio = open_audio(next(Path(folder).glob("out.*")))
        return Case(audio.mono(), audio.fs, TELEPHONE_FS / 2, wave, FULL_FS)


def in_noise(waves: Sequence[np.ndarray], folder: Path, snr: float) -> Iterator[Case]:
    """Mix the waves with clips from all over a folder, and keep the telephone's band."""
    clips = find_files(folder, AUDIO_SUFFIXES)
    for index, wave in enumerate(waves):
        clip = open_audio(clips[index * len(clips) // len(waves)])
        noise = np.resize(resample(clip.mono(), clip.fs, FULL_FS), len(wave))
        narrow = resample(wave + at_snr(noise, float(wave.std()), snr), FULL_FS, TELEPHONE_FS)
        yield at_rates(wave, TELEPHONE_FS, WIDEBAND_FS)._replace(narrow=narrow)


def prompts(language: str, count: int, narrow_fs: int) -> Iterator[Case]:
    """Yield the first spoken prompts of Debian's asterisk-core-sounds, against their G.722 form."""
    listing = Path(f"/usr/share/doc/asterisk-core-sounds-{language}/core-sounds-{language}.txt.gz")
    for name, text in sorted(_PROMPT_LINE.findall(gzip.decompress(listing.read_bytes()).decode())):
        path = Path("/usr/share/asterisk/sounds", VOICES[language], f"{name}.wav")
        if not (count and path.exists()):
            continue
        if _PROMPT_SECONDS[0] <= soundfile.info(path).duration <= _PROMPT_SECONDS[1]:
            count -= 1
            narrow = resample(open_audio(path).mono(), TELEPHONE_FS, narrow_fs)
            reference = open_audio(path.with_suffix(".g722")).mono()
            yield Case(narrow, narrow_fs, narrow_fs / 2, reference, WIDEBAND_FS, text)


def _telephone_band(wave: np.ndarray) -> np.ndarray:
    return through_rate(wave, FULL_FS, TELEPHONE_FS)


def _clipped(wave: np.ndarray) -> np.ndarray:
    narrow = _telephone_band(wave)
    limit = np.quantile(np.abs(narrow), 0.998)
    return narrow.clip(-limit, limit)


def _crackling(wave: np.ndarray) -> np.ndarray:
    clicks_a_second = 20
    rng = np.random.default_rng(0)
    clicks = rng.normal(size=len(wave)) * (rng.random(len(wave)) < clicks_a_second / FULL_FS)
    return _telephone_band(wave) + at_snr(clicks, float(wave.std()), 30)


def _muffled(order: int) -> Callable[[np.ndarray], np.ndarray]:
    sections = signal.butter(order, 2500, fs=FULL_FS, output="sos")
    return lambda wave: signal.sosfilt(sections, wave).astype("f4")


# Ways to make narrowband speech that a file's rate and its long-term spectrum do not reveal.
DISGUISES = {
    "8 kHz speech with 0.2% of its samples clipped": _clipped,
    "8 kHz speech with crackle 30 dB down": _crackling,
    "muffled by 24 dB an octave from 2.5 kHz": _muffled(4),
    "muffled by 12 dB an octave from 2.5 kHz": _muffled(2),
}


def podcast(wave: np.ndarray) -> np.ndarray:
    """Return `wave` three times over, the second time as a guest on the telephone."""
    return np.concatenate([wave, fit_length(_telephone_band(wave), len(wave)), wave])


def not_speech(seconds: int = 5) -> dict[str, np.ndarray]:
    """Return steady sounds at TELEPHONE_FS, by name."""
    time = np.arange(seconds * FULL_FS) / FULL_FS
    sounds = {
        "125 Hz sawtooth": signal.sawtooth(2 * np.pi * 125 * time),
        "50 Hz square wave": signal.square(2 * np.pi * 50 * time),
        "white hiss": np.random.default_rng(0).normal(size=len(time)),
    }
    return {name: resample(0.1 * x, FULL_FS, TELEPHONE_FS) for name, x in sounds.items()}
