"""Stage 7's baseline: the same libraries, in one loop over a recipe's folder."""

import sys
from pathlib import Path

import pesq
import pystoi
import soundfile
import torch
from torchmetrics.functional import audio


def log_power(wave: torch.Tensor) -> torch.Tensor:
    spectrum = torch.stft(wave, 2048, 512, window=torch.hann_window(2048), return_complex=True)
    return spectrum.abs().square().clamp(1e-8).log10()


folder = Path(sys.argv[1])
for path in sorted(folder.glob("exp/*/decode/test/*put/*.wav")):
    files = path, folder / f"dump/bwe_16000/test/audio/{path.stem}.flac"
    wave, reference = (torch.tensor(soundfile.read(file, dtype="float32")[0]) for file in files)
    print(
        (log_power(wave) - log_power(reference)).square().mean(0).sqrt().mean(),
        pesq.pesq(16000, reference.numpy(), wave.numpy()),
        pystoi.stoi(reference.numpy(), wave.numpy(), 16000),
        audio.scale_invariant_signal_distortion_ratio(wave, reference),
        audio.scale_invariant_signal_noise_ratio(wave, reference),
        audio.non_intrusive_speech_quality_assessment(wave, 16000)[0],
    )
