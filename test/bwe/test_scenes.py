import shutil

import numpy as np
import pytest
from scipy import signal

from espnet_cisbwe.bwe.data.codecs import CODECS, check_codecs, through_codec
from espnet_cisbwe.bwe.data.noise import Interference
from espnet_cisbwe.bwe.data.scenes import Scene, SceneOdds
from espnet_cisbwe.bwe.degradation import FixedRate, RandomChannel
from espnet_cisbwe.dsp.resample import through_rate
from espnet_cisbwe.errors import InputError
from support import band_db, snr

FS = 16000


def record(speech, seed=0, **odds):
    scene = Scene(SceneOdds(**odds), FixedRate(FS, 8000), None, None, FS)
    return scene(speech, speech.std(), FS / 2, np.random.default_rng(seed))


@pytest.mark.parametrize("name", CODECS)
def test_a_codec_changes_the_wave_but_not_its_timing_or_level(name, speech):
    if name == "amr" and not shutil.which("sox"):
        pytest.skip("AMR needs sox")
    narrow = through_rate(speech, FS, 8000)
    coded = through_codec(narrow, FS, 3828, [name], np.random.default_rng(0))
    lag = signal.correlate(coded, narrow).argmax() - (len(narrow) - 1)
    assert abs(lag) <= 2
    assert coded.std() == pytest.approx(narrow.std(), rel=0.25)
    assert 2 < snr(coded, narrow) < 45


def test_an_unknown_codec_is_named():
    with pytest.raises(InputError, match=r"'mp4'.*mp3"):
        check_codecs(["mp4"])


@pytest.mark.parametrize("seed", range(6))
def test_the_target_gains_the_band_of_the_speech_and_not_of_the_noise(seed, speech):
    recording = record(speech, seed, noise=1, snrs=(0, 0), clipping=1)
    kept = through_rate(speech, FS, 8000)
    assert snr(recording.narrow, kept) < 25
    assert snr(recording.wide - recording.narrow, speech - kept) > 80
    assert np.array_equal(recording.quiet, kept)


def test_without_speech_nothing_is_to_be_added(speech):
    recording = record(speech, no_speech=1)
    assert recording.narrow.any() and not recording.quiet.any()
    assert np.array_equal(recording.wide, recording.narrow)


def test_the_cutoffs_follow_a_change_of_channel():
    hiss = np.random.default_rng(0).normal(0, 0.1, 2 * FS).astype("f4")
    changes = 0
    for seed in range(8):
        recording = record(hiss, seed, change=1, full_band=0.5)
        for part in slice(0, 4000), slice(-4000, None):
            is_narrow = band_db(recording.narrow[part], FS, 5000, 7000) < -20
            assert is_narrow == (recording.cutoffs[part] < 4000).all()
        changes += recording.cutoffs[0] != recording.cutoffs[-1]
    assert changes


def test_a_gentle_slope_is_6_db_down_at_its_cutoff():
    click = np.zeros(FS, "f4")
    click[FS // 2] = 1
    channel = RandomChannel(FS, [1000, 3000], telephone=0, gentle=1)
    for seed in range(5):
        muffled, cutoff = channel(click, FS / 2, np.random.default_rng(seed))
        response = 20 * np.log10(np.abs(np.fft.rfft(muffled)))
        assert response[round(cutoff)] == pytest.approx(-6, abs=1.2)
        assert response[round(2 * cutoff)] > -75


def test_every_kind_of_noise_is_finite_and_sounds(speech):
    interference = Interference(None, FS)
    for _ in range(12):
        interference.remember(speech)
    rng = np.random.default_rng(0)
    for _ in range(60):
        noise = interference.draw(FS, rng)
        assert noise.shape == (FS,) and np.isfinite(noise).all() and noise.any()
