"""Making a listening test whose page says nothing about which system made which clip.

The clips of one utterance have the same length, loudness, format and mark. Their names and their
order are random, and only the key links them to the systems.
"""

import base64
import hashlib
import json
import random
import tempfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from espnet_cisbwe.dsp.resample import fit_length
from espnet_cisbwe.io.audio_output import write_audio
from espnet_cisbwe.io.marks import make_mark, marked_path
from espnet_cisbwe.metrics.listening.key import Key, Trial, key_path, write_key
from espnet_cisbwe.metrics.rendering import render

KINDS = ("mos", "ab")
LONGEST_CLIP_SECONDS = 15
# Listening tests customarily play speech 26 dB below full scale.
_RMS = 10 ** (-26 / 20)
_HIGHEST_PEAK = 0.99
_NAME_BITS = 48
# Real recordings carry it too, or the mark would tell them from the rest.
_STATEMENT = "made for a blind listening test, in which any clip may be synthetic"

# Audio of shape (samples,), by utterance and then by system.
Waves = Mapping[str, Mapping[str, np.ndarray]]


@dataclass(frozen=True)
class ListeningTest:
    """A test that is ready to be written.

    Attributes:
        clips: The content of each WAV file, by the clip's name.
    """

    key: Key
    clips: Mapping[str, bytes]

    def write(self, page: Path) -> None:
        """Write the page, which needs no other file, and its key beside it."""
        trials = {name: sorted(trial.clips) for name, trial in self.key.trials.items()}
        clips = {name: base64.b64encode(wav).decode() for name, wav in self.clips.items()}
        mark = make_mark(_STATEMENT, {})
        html = render("listening.html", mark=mark, test=self.key.test, trials=trials, clips=clips)
        write_key(key_path(page), self.key)
        with marked_path(page, mark) as partial:
            partial.write_text(html, encoding="utf-8")


def make_test(
    waves: Waves, fs: int, pairs: Sequence[tuple[str, str]], kinds: Collection[str] = KINDS
) -> ListeningTest:
    """Make a test. The same arguments give the same test, so a lost key can be made again.

    Args:
        waves: Every utterance must have the same systems.
        fs: The sampling rate of all the waves.
        pairs: The systems to compare, each as a baseline and its rival.
        kinds: "mos" has each clip rated, and "ab" plays each pair side by side.
    """
    wavs = {}
    for utterance, versions in waves.items():
        for system, clip in _matched(versions, fs).items():
            wavs[utterance, system] = _as_wav(clip, fs)
    digest = hashlib.sha256(json.dumps([list(wavs), pairs, sorted(kinds)]).encode())
    for wav in wavs.values():
        digest.update(wav)
    rng = random.Random(digest.digest())
    clip_names = {clip: _random_name(rng) for clip in wavs}

    systems = list(next(iter(waves.values())))
    questions: list[Sequence[str]] = []
    if "mos" in kinds:
        questions += [[system] for system in systems]
    if "ab" in kinds:
        questions += pairs
    trials = {}
    for utterance in waves:
        for played in questions:
            clips = {clip_names[utterance, system]: system for system in played}
            trials[_random_name(rng)] = Trial(utterance, clips)
    key = Key(_random_name(rng), systems, list(pairs), trials)
    return ListeningTest(key, {clip_names[clip]: wav for clip, wav in wavs.items()})


def _matched(versions: Mapping[str, np.ndarray], fs: int) -> dict[str, np.ndarray]:
    """Give the versions of one utterance, each (samples,), the same length and loudness."""
    longest = max(len(wave) for wave in versions.values())
    length = min(longest, LONGEST_CLIP_SECONDS * fs)
    clips = {}
    for system, wave in versions.items():
        heard = wave[:length]
        rms = heard.std()
        gain = _RMS / rms if rms > 0 else 1.0
        clips[system] = fit_length(gain * heard, length)
    peak = max(np.abs(clip).max() for clip in clips.values())
    divisor = max(1.0, peak / _HIGHEST_PEAK)
    return {system: clip / divisor for system, clip in clips.items()}


def _as_wav(clip: np.ndarray, fs: int) -> bytes:
    """Encode (samples,). A compressed file's size would show how much band it holds."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "clip.wav")
        write_audio(path, clip, fs, "PCM_16", make_mark(_STATEMENT, {}))
        return path.read_bytes()


def _random_name(rng: random.Random) -> str:
    return rng.getrandbits(_NAME_BITS).to_bytes(_NAME_BITS // 8).hex()
