"""Measure extenders on real speech, with paired intervals. docs/results.md has the commands."""

import argparse
import gzip
import re
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from espnet_cisbwe import BandwidthExtender
from espnet_cisbwe.dsp.resample import fit_length, resample
from espnet_cisbwe.dsp.spectrum import power_spectra
from espnet_cisbwe.io.audio import ArrayAudio, open_audio
from espnet_cisbwe.io.kaldi import read_data_dir
from espnet_cisbwe.metrics.extension import ExtensionScorer
from espnet_cisbwe.metrics.recognisers import load_recogniser
from espnet_cisbwe.metrics.report import comparison_table
from espnet_cisbwe.metrics.scores import on_first_use

RATE_PAIRS = (4000, 16000), (8000, 16000), (8000, 48000), (16000, 48000), (24000, 48000)
# Commands that turn in.wav into out.*, as other people's narrowband files come about.
CHANNELS = {
    "sox, 8 kHz": "sox -R in.wav -r 8000 out.wav",
    "ffmpeg, 8 kHz": "ffmpeg -i in.wav -ar 8000 out.wav",
    "G.711, 300-3400 Hz": "sox -R in.wav -r 8000 -e u-law out.wav sinc 300-3400",
    "the same in a 44.1 kHz file": "sox -R in.wav -r 8000 -e u-law a.wav sinc 300-3400"
    " && sox -R a.wav -r 44100 -b 16 out.wav",
    "MP3, 16 kHz, 32 kbit/s": "ffmpeg -i in.wav -ar 16000 -b:a 32k out.mp3",
}
VOICES = {"en": "en_US_f_Allison", "es": "es_MX_f_Allison", "fr": "fr_CA_f_June"}


class Case(NamedTuple):
    narrow: np.ndarray
    narrow_fs: int
    reference: np.ndarray
    fs: int
    text: str | None = None


def corpus(folder: Path) -> list[np.ndarray]:
    """A data directory's recordings at 48 kHz."""
    recordings = (open_audio(Path(utterance.audio)) for utterance in read_data_dir(folder))
    return [resample(audio.mono(), audio.fs, 48000) for audio in recordings]


def through_command(wave: np.ndarray, command: str) -> Case:
    with tempfile.TemporaryDirectory() as folder:
        soundfile.write(f"{folder}/in.wav", wave, 48000)
        subprocess.run(command, shell=True, cwd=folder, check=True, capture_output=True)
        audio = open_audio(next(Path(folder).glob("out.*")))
        return Case(audio.mono(), audio.fs, wave, 48000)


def prompts(language: str, count: int, narrow_fs: int) -> Iterator[Case]:
    """Debian's asterisk-core-sounds: the first prompts of 1 to 8 s that hold only words."""
    listing = Path(f"/usr/share/doc/asterisk-core-sounds-{language}/core-sounds-{language}.txt.gz")
    texts = re.findall(
        r"^([\w/-]+): *([^][<>()\n]+)$", gzip.decompress(listing.read_bytes()).decode(), re.M
    )
    for name, text in sorted(texts):
        path = Path("/usr/share/asterisk/sounds", VOICES[language], f"{name}.wav")
        if count and path.exists() and 1 <= soundfile.info(path).duration <= 8:
            count -= 1
            narrow = resample(open_audio(path).mono(), 8000, narrow_fs)
            yield Case(narrow, narrow_fs, open_audio(path.with_suffix(".g722")).mono(), 16000, text)


def seam_db(wave: np.ndarray, reference: np.ndarray, cutoff: float) -> np.ndarray:
    """The output's mean log spectrum less the reference's, from 0.76 to 1.24 of the cut-off."""
    ours, true = (np.log10(power_spectra(x, 2048, 512) + 1e-12).mean(0) for x in (wave, reference))
    return 10 * np.interp(
        np.linspace(0.76, 1.24, 25) * cutoff, np.fft.rfftfreq(2048, 1 / 48000), ours - true
    )


def report(
    title: str, cases: Iterable[Case], models: Sequence[str], scorer: ExtensionScorer
) -> None:
    engines = {
        Path(model).name: BandwidthExtender.from_pretrained(model).engine for model in models
    }
    scores: dict[str, list] = {name: [] for name in ("input", *engines)}
    for case in cases:
        waves = {"input": resample(case.narrow, case.narrow_fs, case.fs)}
        for name, engine in engines.items():
            waves[name] = BandwidthExtender(engine, case.fs)(case.narrow, case.narrow_fs)
        for name, wave in waves.items():
            wave = fit_length(wave, len(case.reference))
            cutoff = case.narrow_fs / 2
            scores[name].append(scorer(wave, case.reference, case.fs, case.text, cutoff=cutoff))
    table = comparison_table(scores, scorer.metrics, every_pair=True)
    print(f"\n{title}, {len(scores['input'])} utterances\n\n{table}", end="", flush=True)


def report_seam(cases: Sequence[Case], model: str) -> None:
    """A hole or a ridge is what leaves the range between the levels on its two sides."""
    extender = BandwidthExtender.from_pretrained(model)
    cutoffs = [extender.cutoffs(ArrayAudio(case.narrow, case.narrow_fs))[0] for case in cases]
    curves = [
        seam_db(extender(c.narrow, c.narrow_fs), c.reference, f)
        for c, f in zip(cases, cutoffs, strict=True)
    ]
    curve = np.mean(curves, 0)
    sides, middle = (curve[:5].mean(), curve[-5:].mean()), curve[5:-5]
    print(
        f"cut-offs {min(cutoffs):.0f} to {max(cutoffs):.0f} Hz; "
        f"hole {max(0, min(sides) - middle.min()):.1f} dB, "
        f"ridge {max(0, middle.max() - max(sides)):.1f} dB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["rates", "channels", "prompts"])
    parser.add_argument("--models", nargs="+", default=["bundled"])
    parser.add_argument("--data", type=Path, default="egs2/bundled/bwe1/data/test")
    parser.add_argument("--metrics", nargs="+", default=["lsd", "nisqa", "pesq"])
    parser.add_argument("--language", choices=VOICES, default="en")
    parser.add_argument("--count", type=int, default=200, help="of prompts")
    parser.add_argument("--input_fs", type=int, default=8000, help="of prompts")
    parser.add_argument("--recogniser", default="openai/whisper-tiny")
    args = parser.parse_args()
    recognise = on_first_use(lambda: load_recogniser(args.recogniser, args.language))
    scorer = ExtensionScorer(args.metrics, recognise, args.language, args.recogniser)
    if args.what == "prompts":
        title = f"Asterisk {args.language}, {args.input_fs} → 16000 Hz"
        report(title, prompts(args.language, args.count, args.input_fs), args.models, scorer)
        return
    waves = corpus(args.data)
    if args.what == "rates":
        for low, high in RATE_PAIRS:
            cases = [
                Case(resample(w, 48000, low), low, resample(w, 48000, high), high) for w in waves
            ]
            report(f"{low} → {high} Hz", cases, args.models, scorer)
        return
    for title, command in CHANNELS.items():
        cases = [through_command(wave, command) for wave in waves]
        report(title, cases, args.models, scorer)
        report_seam(cases, args.models[0])


if __name__ == "__main__":
    main()
