import numpy as np
import pytest
import soxr
import torch

from espnet_cisbwe.dsp.resample import LiveResampler
from espnet_cisbwe.layers.resampler import Resampler
from support import snr

NOISE = np.random.default_rng(0).normal(0, 0.1, (4410, 2)).astype("f4")


@pytest.mark.parametrize("rates", [(8000, 48000), (44100, 48000), (48000, 16000), (16000, 16000)])
def test_the_fir_filters_match_soxr(rates):
    expected = soxr.resample(NOISE, *rates)
    live = LiveResampler(*rates, 2)
    pieces = [live.push(block) for block in np.split(NOISE, [0, 1, 2, 300, 301, 2000])]
    assert snr(np.concatenate([*pieces, live.push(NOISE[:0], last=True)]), expected) > 45
    assert snr(Resampler(*rates)(torch.tensor(NOISE.T)).T, expected) > 45
