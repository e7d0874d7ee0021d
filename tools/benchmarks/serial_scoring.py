"""The baseline for stage 7: the same metric libraries, in one loop over a recipe's folder."""

import sys
from pathlib import Path

import pesq
import pystoi
import soundfile
import torch
from torchmetrics.functional import audio

FS = 16000


def read(path: Path) -> torch.Tensor:
    return torch.tensor(soundfile.read(path, dtype="float32")[0])


def log_power(wave: torch.Tensor) -> torch.Tensor:
    spectrum = torch.stft(wave, 2048, 512, window=torch.hann_window(2048), return_complex=True)
    return spectrum.abs().square().clamp(1e-8).log10()


def main() -> None:
    folder = Path(sys.argv[1])
    # The pattern matches both systems, `input` and `output`.
    for path in sorted(folder.glob("exp/*/decode/test/*put/*.wav")):
        wave = read(path)
        reference = read(folder / f"dump/bwe_{FS}/test/audio/{path.stem}.flac")
        print(
            (log_power(wave) - log_power(reference)).square().mean(0).sqrt().mean(),
            pesq.pesq(FS, reference.numpy(), wave.numpy()),
            pystoi.stoi(reference.numpy(), wave.numpy(), FS),
            audio.scale_invariant_signal_distortion_ratio(wave, reference),
            audio.scale_invariant_signal_noise_ratio(wave, reference),
            audio.non_intrusive_speech_quality_assessment(wave, FS)[0],
        )


if __name__ == "__main__":
    main()
