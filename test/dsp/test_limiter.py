import numpy as np
import pytest

from espnet_cisbwe.dsp.limiter import Limiter

FS = 48000


def limit(wave, block_size):
    blocks = [wave[start : start + block_size] for start in range(0, len(wave), block_size)]
    return np.concatenate(list(Limiter(FS, wave.shape[1]).run(blocks)))


def test_only_the_surroundings_of_a_peak_change_and_smoothly():
    wave = np.full((FS // 4, 2), 0.5, "f4")
    wave[5000, 0] = 2
    limited = limit(wave, 4096)
    assert limited[5000, 0] == pytest.approx(0.9886, abs=1e-4)
    changed_samples, changed_channels = np.nonzero(limited != wave)
    assert set(changed_channels) == {0}
    assert changed_samples.min() >= 5000 - 0.002 * FS
    assert changed_samples.max() <= 5000 + 0.022 * FS
    assert np.abs(np.diff(limited[:, 0] / wave[:, 0])).max() < 0.011


@pytest.mark.parametrize("block_size", [1, 97, 1500])
def test_any_blocks_give_the_same_output_within_full_scale(block_size):
    wave = np.random.default_rng(0).normal(0, 0.3, (4000, 1)).astype("f4")
    wave[[0, -1]] = -30
    whole = limit(wave, len(wave))
    assert whole.shape == wave.shape
    assert np.abs(whole).max() <= 1
    np.testing.assert_allclose(limit(wave, block_size), whole, atol=1e-6)


def test_the_delay_is_2_ms():
    assert len(Limiter(FS, 1).push(np.zeros((480, 1), "f4"))) == 480 - 96
