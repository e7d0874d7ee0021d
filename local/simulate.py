"""Write a simulated corpus in the `ressint` form. It models no real physiology.

Each phone has one of six muscle patterns and one of five mouth shapes. The pair tells
the phone, but neither does alone, so a model needs both streams.
"""

import csv
import io
import sys
from collections.abc import Sequence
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

AUDIO_FS, EMG_FS, EMG_CHANNELS, FPS, SIDE = 16000, 2048, 8, 30, 96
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
MUSCLES = 0.2 + 3.0 * (np.eye(6, EMG_CHANNELS) + np.eye(6, EMG_CHANNELS, 2) / 3)
MOUTHS = np.array([(22, 3), (34, 7), (14, 13), (30, 17), (22, 25)], float)  # Half-axes in pixels.
RESONANCES = np.random.default_rng(0).uniform((250, 900, 2200), (900, 2200, 6000), (len(PHONES), 3))


def trajectory(values: np.ndarray, phones: np.ndarray, ends: np.ndarray, rate: float) -> np.ndarray:
    """Each phone's row of `values` while it lasts, gliding into the next: (steps, columns)."""
    times = (np.arange(int(ends[-1] * rate)) + 0.5) / rate
    return gaussian_filter1d(values[phones[np.searchsorted(ends, times)]], 0.008 * rate, axis=0)


def emg(phones: np.ndarray, ends: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    effort = trajectory(MUSCLES[np.arange(len(PHONES)) % 6], phones, ends, EMG_FS)
    time = np.arange(len(effort))[:, None] / EMG_FS
    hum = 2 * np.sin(2 * np.pi * 50 * time + rng.uniform(0, 6, EMG_CHANNELS))
    return (20 * (effort * rng.standard_normal(effort.shape) + hum + 5 * time)).astype("f4")


def audio(phones: np.ndarray, ends: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    levels = np.array([(p not in {*UNVOICED, SILENCE}, 0.1 * (p in UNVOICED)) for p in PHONES])
    buzz, hiss = trajectory(levels, phones, ends, AUDIO_FS).T
    source = buzz * (np.arange(len(buzz)) % 133 == 0) + (hiss + 1e-3) * rng.standard_normal(
        len(buzz)
    )
    frequencies, times, spectra = stft(source, AUDIO_FS, nperseg=256)
    centres = RESONANCES[phones[np.searchsorted(ends, times).clip(max=len(ends) - 1)]]
    gains = np.exp(-(((frequencies[:, None, None] - centres) / 200) ** 2)).sum(2) + 0.02
    return istft(spectra * gains, AUDIO_FS)[1][: len(source)].astype("f4")


def write_video(path: Path, phones: np.ndarray, ends: np.ndarray, rng: np.random.Generator) -> None:
    x, y = np.meshgrid(*(np.arange(SIDE) - rng.normal(SIDE / 2, 1.5) for _ in range(2)))
    with atomic_path(path) as partial, av.open(str(partial), "w", "mp4") as container:
        stream = container.add_stream("mpeg4", FPS, width=SIDE, height=SIDE, bit_rate=200_000)
        for width, height in trajectory(MOUTHS[np.arange(len(PHONES)) // 6], phones, ends, FPS):
            radius = np.hypot(x / width, y / height)
            image = np.select([radius < 1, radius < 1.4], [30, 100], 160) + rng.normal(
                0, 4, radius.shape
            )
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image.astype("u1"), "gray")))
        container.mux(stream.encode())


def write_take(
    folder: Path, key: str, words: Sequence[str], mode: str, seed: int
) -> dict[str, str]:
    rng = np.random.default_rng(seed)
    labels = [SILENCE, *" ".join(WORDS[word] for word in words).split(), SILENCE]
    phones = np.array([PHONES.index(label) for label in labels])
    # Every take has its own timing, and people mouth more slowly than they speak.
    ends = rng.uniform(0.08, 0.16, len(phones)).cumsum() * (1.15 if mode == "silent" else 1)
    files = {"emg": f"{key}.npy", "video": f"{key}.mp4"}
    with atomic_path(folder / files["emg"]) as partial:
        np.save(partial, emg(phones, ends, rng))
    write_video(folder / files["video"], phones, ends, rng)
    if mode == "voiced":
        files |= {"audio": f"{key}.wav", "textgrid": f"{key}.TextGrid"}
        write_audio(folder / files["audio"], audio(phones, ends, rng), AUDIO_FS, "PCM_16")
        write_phones(
            folder / files["textgrid"], list(zip([0, *ends[:-1]], ends, labels, strict=True))
        )
    return {"id": key, "speaker": "simulated", "mode": mode, "text": " ".join(words), **files}


@command
def main(argv: Sequence[str]) -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sentences", type=int, default=100)
    args = parser.parse_args(argv)
    rng, table = np.random.default_rng(1), io.StringIO()
    columns = ["id", "speaker", "session", "mode", "text", "emg", "audio", "video", "textgrid"]
    writer = csv.DictWriter(table, columns, lineterminator="\n")
    writer.writeheader()
    for number in range(args.sentences):
        words = list(rng.choice(list(WORDS), 3, replace=False))
        for i, mode in enumerate(("voiced", "silent")):
            take = write_take(args.folder, f"{mode}_{number:03}", words, mode, 2 * number + i)
            writer.writerow(take | {"session": f"day{number % 3 + 1}"})
    write_text(args.folder / "takes.csv", table.getvalue())


if __name__ == "__main__":
    sys.exit(main())
