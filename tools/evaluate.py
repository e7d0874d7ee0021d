"""Measure extenders on real speech, with paired intervals. docs/results.md has the commands."""

import argparse
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import evaluation_cases as cases
import numpy as np
from evaluation_cases import FULL_FS, TELEPHONE_FS, WIDEBAND_FS, Case

from espnet_cisbwe import BandwidthExtender
from espnet_cisbwe.dsp.resample import fit_length, resample
from espnet_cisbwe.metrics import signal
from espnet_cisbwe.metrics.extension import ExtensionScorer
from espnet_cisbwe.metrics.recognisers import load_recogniser
from espnet_cisbwe.metrics.report import comparison_table
from espnet_cisbwe.metrics.scores import on_first_use

RATE_PAIRS = ("4000:16000", "8000:16000", "8000:48000", "16000:48000", "22050:48000", "24000:48000")
SNRS = (5, 10)


@cache
def extender(model: str, fs: int) -> BandwidthExtender:
    return BandwidthExtender.from_pretrained(model, fs=fs)


class Report:
    """Prints a table that compares the models with their input, and with each other."""

    def __init__(self, args: argparse.Namespace) -> None:
        recognise = on_first_use(lambda: load_recogniser(args.recogniser, args.language))
        self._scorer = ExtensionScorer(args.metrics, recognise, args.language, args.recogniser)
        self._models = args.models

    def __call__(self, title: str, inputs: Iterable[Case], denoise: bool = False) -> None:
        """Score `inputs`. With `denoise`, the last model is also scored as it denoises."""
        scores: dict[str, list] = {}
        for case in inputs:
            for system, wave in self._outputs(case, denoise).items():
                wave = fit_length(wave, len(case.reference))
                score = self._scorer(wave, case.reference, case.fs, case.text, cutoff=case.cutoff)
                scores.setdefault(system, []).append(score)
        table = comparison_table(scores, self._scorer.metrics, every_pair=True)
        print(f"\n{title}, {len(scores['input'])} utterances\n\n{table}", end="", flush=True)

    def _outputs(self, case: Case, denoise: bool) -> dict[str, np.ndarray]:
        outputs = {"input": resample(case.narrow, case.narrow_fs, case.fs)}
        for model in self._models:
            outputs[Path(model).name] = extender(model, case.fs)(case.narrow, case.narrow_fs)
        if denoise:
            last = extender(self._models[-1], case.fs)
            outputs["denoised"] = last(case.narrow, case.narrow_fs, denoise=True)
        return outputs


def rates(args: argparse.Namespace) -> None:
    """Clean speech, from one sampling rate to another."""
    report = Report(args)
    waves = cases.read_corpus(args.data)
    for pair in args.rates:
        narrow_fs, fs = map(int, pair.split(":"))
        report(f"{narrow_fs} → {fs} Hz", (cases.at_rates(wave, narrow_fs, fs) for wave in waves))


def channels(args: argparse.Namespace) -> None:
    """Speech that sox and ffmpeg have put through each codec."""
    report = Report(args)
    waves = cases.read_corpus(args.data)
    for title, command in cases.CHANNELS.items():
        report(title, (cases.through_command(wave, command) for wave in waves))


def prompts(args: argparse.Namespace) -> None:
    """Asterisk's telephone prompts."""
    title = f"Asterisk {args.language}, {args.input_fs} → {WIDEBAND_FS} Hz"
    Report(args)(title, cases.prompts(args.language, args.count, args.input_fs))


def noise(args: argparse.Namespace) -> None:
    """Telephone-band speech with and without noise, denoised."""
    report = Report(args)
    waves = cases.read_corpus(args.data)
    for snr in SNRS:
        report(f"noise at {snr} dB", cases.in_noise(waves, args.noise, snr), denoise=True)
    clean = (cases.at_rates(wave, TELEPHONE_FS, WIDEBAND_FS) for wave in waves)
    report("no noise", clean, denoise=True)


def _level(wave: np.ndarray, reference: np.ndarray) -> float:
    return signal.level(wave, reference, FULL_FS, TELEPHONE_FS / 2, FULL_FS / 2)


def _change_db(output: np.ndarray, original: np.ndarray) -> float:
    """Return the power of what was changed over that of the original, in dB."""
    with np.errstate(divide="ignore"):
        return float(10 * np.log10(np.square(output - original).sum() / np.square(original).sum()))


def band(args: argparse.Namespace) -> None:
    """Whether the band is found where it is missing, and only there."""
    extend = extender(args.models[-1], FULL_FS)
    waves = cases.read_corpus(args.data)
    print("Level at 4 to 8 kHz against the original, in dB:")
    for title, disguise in cases.DISGUISES.items():
        before = np.mean([_level(disguise(wave), wave) for wave in waves])
        after = np.mean([_level(extend(disguise(wave), FULL_FS), wave) for wave in waves])
        print(f"  {title}: {before:.1f} → {after:.1f}")
    guests = [np.split(extend(cases.podcast(wave), FULL_FS), 3)[1] for wave in waves]
    print(f"  a telephone guest in a podcast: {np.mean(list(map(_level, guests, waves))):.1f}")

    print("Power of the change against the input, in dB:")
    changes = sorted(_change_db(extend(wave, FULL_FS), wave) for wave in waves)
    untouched = changes.count(-np.inf)
    print(f"  full-band speech: {untouched} of {len(waves)} identical; at most {changes[-1]:.1f}")
    for title, sound in cases.not_speech().items():
        change = _change_db(extend(sound, TELEPHONE_FS), resample(sound, TELEPHONE_FS, FULL_FS))
        print(f"  {title}: {change:.1f}")


def main() -> None:
    measurements = {
        function.__name__: function for function in (rates, channels, prompts, noise, band)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=measurements)
    parser.add_argument("--models", nargs="+", default=["bundled"])
    parser.add_argument("--data", type=Path, default="egs2/bundled/bwe1/data/test")
    parser.add_argument("--metrics", nargs="+", default=["level", "nisqa", "visqol", "lsd", "pesq"])
    parser.add_argument("--rates", nargs="+", default=RATE_PAIRS, metavar="IN:OUT")
    parser.add_argument("--noise", type=Path, help="a folder of noise that training never used")
    parser.add_argument("--language", choices=cases.VOICES, default="en")
    parser.add_argument("--count", type=int, default=200, help="of prompts")
    parser.add_argument("--input_fs", type=int, default=TELEPHONE_FS, help="of prompts")
    parser.add_argument("--recogniser", default="openai/whisper-tiny")
    args = parser.parse_args()
    if args.what == "noise" and not args.noise:
        parser.error("noise needs --noise")
    measurements[args.what](args)


if __name__ == "__main__":
    main()
