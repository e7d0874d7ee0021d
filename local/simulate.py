"""Write a simulated corpus of EMG, video and audio, with the table that ressint.py reads.

It models no real physiology. Each phone has one of six muscle patterns and one of five mouth
shapes. The two together tell the phone, but neither does alone, so a model needs both streams.
"""

import csv
import io
import itertools
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import istft, stft

from espnet_cisbwe.command_line import Parser, command
from espnet_cisbwe.io.alignments import write_phones
from espnet_cisbwe.io.audio_output import write_audio
from espnet_cisbwe.io.files import atomic_path, write_text
from espnet_cisbwe.ssi.phones import SILENCE, SPANISH

# The rates and sizes are those of the ReSSInt corpus.
AUDIO_FS = 16000
EMG_FS = 2048
EMG_CHANNELS = 8
FPS = 30
IMAGE_SIDE = 96
MAINS_HZ = 50

COLUMNS = ("id", "speaker", "session", "mode", "text", "emg", "audio", "video", "textgrid")
SESSIONS = 3
WORDS_PER_SENTENCE = 3
PHONES = [SILENCE, *SPANISH.split()]
UNVOICED = {"p", "t", "k", "tS", "f", "T", "s", "x"}
WORDS = {
    "niño": "n i J o",
    "perro": "p e rr o",
    "llave": "L a B e",
    "fuego": "f w e G o",
    "cielo": "T j e l o",
    "mucho": "m u tS o",
    "dedo": "d e D o",
    "gato": "g a t o",
    "caja": "k a x a",
    "mayo": "m a jj o",
    "verso": "b e r s o",
    "lunes": "l u n e s",
}

# The numbers below are arbitrary, and only make the phones easy to tell apart.
# A muscle pattern has one strong channel and one weaker one: (patterns, channels).
MUSCLES = 0.2 + 3.0 * (np.eye(6, EMG_CHANNELS) + np.eye(6, EMG_CHANNELS, 2) / 3)
# A mouth is an ellipse, with this half-width and half-height in pixels: (shapes, 2).
MOUTHS = np.array([(22, 3), (34, 7), (14, 13), (30, 17), (22, 25)], float)
# The grey levels of the image, and the size of the lips as a multiple of the opening's.
OPENING_GREY = 30
LIP_GREY = 100
SKIN_GREY = 160
LIP_RADIUS = 1.4
# Each phone has three resonances in Hz, each drawn from its own range: (phones, 3).
RESONANCES = np.random.default_rng(0).uniform((250, 900, 2200), (900, 2200, 6000), (len(PHONES), 3))
RESONANCE_WIDTH_HZ = 200
PITCH_PERIOD = 133  # In samples, which gives a voice of 120 Hz.
PHONE_SECONDS = (0.08, 0.16)
GLIDE_SECONDS = 0.008
# People mouth words more slowly than they speak them.
SILENT_SLOWDOWN = 1.15


@dataclass(frozen=True)
class Timeline:
    """The phones of one take.

    Attributes:
        phones: Their indices in `PHONES`, (count,).
        ends: The time in seconds at which each ends, (count,).
    """

    phones: np.ndarray
    ends: np.ndarray

    def phones_at(self, times: np.ndarray) -> np.ndarray:
        """Return the phone at each of these times. The last phone goes on after the end."""
        positions = np.searchsorted(self.ends, times).clip(max=len(self.ends) - 1)
        return self.phones[positions]

    def trajectory(self, values: np.ndarray, rate: float) -> np.ndarray:
        """Hold each phone's row of `values` while the phone lasts, and glide into the next.

        Args:
            values: (len(PHONES), columns).
            rate: Steps a second.

        Returns:
            (steps, columns).
        """
        times = (np.arange(int(self.ends[-1] * rate)) + 0.5) / rate
        return gaussian_filter1d(values[self.phones_at(times)], GLIDE_SECONDS * rate, axis=0)


def simulate_emg(timeline: Timeline, rng: np.random.Generator) -> np.ndarray:
    """Return (samples, channels) of noise that follows the muscles, with hum and a slow drift."""
    pattern_of_phone = MUSCLES[np.arange(len(PHONES)) % len(MUSCLES)]
    effort = timeline.trajectory(pattern_of_phone, EMG_FS)
    time = np.arange(len(effort))[:, None] / EMG_FS
    hum = 2 * np.sin(2 * np.pi * MAINS_HZ * time + rng.uniform(0, 6, EMG_CHANNELS))
    activity = effort * rng.standard_normal(effort.shape)
    drift = 5 * time
    return (20 * (activity + hum + drift)).astype("f4")


def source_levels(phone: str) -> tuple[float, float]:
    """Return how much of a phone's sound is a buzz, and how much is a hiss."""
    if phone == SILENCE:
        return 0, 0
    return (0, 0.1) if phone in UNVOICED else (1, 0)


def simulate_audio(timeline: Timeline, rng: np.random.Generator) -> np.ndarray:
    """Return (samples,) of pulses and noise, filtered by each phone's resonances."""
    levels = np.array([source_levels(phone) for phone in PHONES])
    buzz, hiss = timeline.trajectory(levels, AUDIO_FS).T
    pulses = np.arange(len(buzz)) % PITCH_PERIOD == 0
    noise = rng.standard_normal(len(buzz))
    # A little hiss remains in the pauses, as in any recording.
    source = buzz * pulses + (hiss + 1e-3) * noise

    frequencies, times, spectra = stft(source, AUDIO_FS, nperseg=256)
    centres = RESONANCES[timeline.phones_at(times)]  # (frames, 3)
    distances = (frequencies[:, None, None] - centres) / RESONANCE_WIDTH_HZ  # (bins, frames, 3)
    gains = np.exp(-(distances**2)).sum(2) + 0.02
    _, wave = istft(spectra * gains, AUDIO_FS)
    return wave[: len(source)].astype("f4")


def write_video(path: Path, timeline: Timeline, rng: np.random.Generator) -> None:
    """Write a noisy grey video of an elliptical mouth, a little off centre."""
    columns = np.arange(IMAGE_SIDE) - rng.normal(IMAGE_SIDE / 2, 1.5)
    rows = np.arange(IMAGE_SIDE) - rng.normal(IMAGE_SIDE / 2, 1.5)
    x, y = np.meshgrid(columns, rows)
    mouth_of_phone = MOUTHS[np.arange(len(PHONES)) // len(MUSCLES)]
    with atomic_path(path) as partial, av.open(str(partial), "w", "mp4") as container:
        stream = container.add_stream(
            "mpeg4", FPS, width=IMAGE_SIDE, height=IMAGE_SIDE, bit_rate=200_000
        )
        for half_width, half_height in timeline.trajectory(mouth_of_phone, FPS):
            radius = np.hypot(x / half_width, y / half_height)
            face = np.select([radius < 1, radius < LIP_RADIUS], [OPENING_GREY, LIP_GREY], SKIN_GREY)
            image = face + rng.normal(0, 4, face.shape)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image.astype("u1"), "gray")))
        container.mux(stream.encode())


def write_take(
    folder: Path, key: str, words: Sequence[str], mode: str, seed: int
) -> dict[str, str]:
    """Write the files of one take, which has its own timing, and return its row of the table."""
    rng = np.random.default_rng(seed)
    spoken = [phone for word in words for phone in WORDS[word].split()]
    labels = [SILENCE, *spoken, SILENCE]
    ends = rng.uniform(*PHONE_SECONDS, size=len(labels)).cumsum()
    if mode == "silent":
        ends *= SILENT_SLOWDOWN
    timeline = Timeline(np.array([PHONES.index(label) for label in labels]), ends)

    files = {"emg": f"{key}.npy", "video": f"{key}.mp4"}
    with atomic_path(folder / files["emg"]) as partial:
        np.save(partial, simulate_emg(timeline, rng))
    write_video(folder / files["video"], timeline, rng)
    if mode == "voiced":
        files |= {"audio": f"{key}.wav", "textgrid": f"{key}.TextGrid"}
        write_audio(folder / files["audio"], simulate_audio(timeline, rng), AUDIO_FS, "PCM_16")
        starts = [0, *ends[:-1]]
        write_phones(folder / files["textgrid"], list(zip(starts, ends, labels, strict=True)))
    return {"id": key, "speaker": "simulated", "mode": mode, "text": " ".join(words), **files}


@command
def main(argv: Sequence[str]) -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sentences", type=int, default=100)
    args = parser.parse_args(argv)

    table = io.StringIO()
    writer = csv.DictWriter(table, COLUMNS, lineterminator="\n")
    writer.writeheader()
    rng = np.random.default_rng(1)
    seeds = itertools.count()
    for number in range(args.sentences):
        words = list(rng.choice(list(WORDS), WORDS_PER_SENTENCE, replace=False))
        for mode in "voiced", "silent":
            row = write_take(args.folder, f"{mode}_{number:03}", words, mode, next(seeds))
            writer.writerow(row | {"session": f"day{number % SESSIONS + 1}"})
    write_text(args.folder / "takes.csv", table.getvalue())


if __name__ == "__main__":
    sys.exit(main())
