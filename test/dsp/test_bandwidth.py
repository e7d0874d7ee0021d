import numpy as np
import pytest
from scipy import signal

from espnet_cisbwe.dsp.bandwidth import find_cutoffs, usable_bandwidth
from espnet_cisbwe.dsp.resample import resample
from espnet_cisbwe.io.audio import open_audio


def cutoff(wave, fs):
    return find_cutoffs([wave[:, None]], fs, 1)[0]


@pytest.mark.parametrize("rate", [2000, 4000, 8000, 11025, 16000, 32000])
@pytest.mark.parametrize("floor", [0, 1e-5])
def test_resampled_speech(real_speech, rate, floor):
    wave = resample(resample(real_speech, 48000, rate), rate, 44100)
    wave = wave + np.random.default_rng(0).normal(0, floor, len(wave))
    assert 0.88 < cutoff(wave, 44100) / (rate / 2) < 1.0


def test_a_telephone_band_under_hiss_and_a_whistle(speech):
    band = signal.sosfilt(
        signal.ellip(8, 0.5, 70, [300, 3400], "band", fs=16000, output="sos"), speech
    )
    wave = resample(band, 16000, 44100)
    wave += np.random.default_rng(0).normal(0, 1e-3, len(wave)) + 1e-3 * np.sin(
        2 * np.arange(len(wave))
    )
    assert 3150 < cutoff(wave, 44100) < 3600


def test_a_gentle_filter(real_speech):
    wave = signal.sosfilt(signal.butter(10, 3400, fs=48000, output="sos"), real_speech)
    assert 2700 < cutoff(wave, 48000) < 4000


def test_full_band_recordings_have_no_edge(shared):
    for speaker in sorted((shared / "data/vctk/wav48_silence_trimmed").glob("p2*")):
        wave = open_audio(min(speaker.iterdir())).mono()
        assert usable_bandwidth(wave, 48000) > 22000, speaker.name


def test_mp3_is_trusted_only_below_its_holes(shared):
    wave = open_audio(min((shared / "data/speakers/cv_de_a79cbe").iterdir())).mono()
    assert 9000 < usable_bandwidth(wave, 48000) < 13500 < cutoff(wave, 48000) < 16500


def test_blocks_level_and_neighbouring_channels_make_no_difference(speech):
    narrow = resample(resample(speech, 16000, 4000), 4000, 16000)[:30000]
    both = np.stack([1e-4 * narrow, speech[:30000]], 1)
    expected = [cutoff(narrow, 16000), cutoff(speech[:30000], 16000)]
    np.testing.assert_allclose(find_cutoffs(np.array_split(both, 77), 16000, 2), expected)
