import numpy as np
import pytest
import soundfile

from espnet_cisbwe.bwe.data.codecs import through_libsndfile
from espnet_cisbwe.bwe.data.examples import DEFAULTS, BWEPreprocessor, Channel
from espnet_cisbwe.bwe.data.noise import NoiseMixer
from espnet_cisbwe.bwe.degradation import FixedRate, RandomChannel
from espnet_cisbwe.errors import InputError
from support import SPEECH, band_db, snr

NOISE = np.random.default_rng(0).normal(0, 0.1, 48000).astype("f4")
CONFIG = DEFAULTS | {"degradation": "random_channel", "degradation_conf": {"cutoffs": [1000, 4000]}}


@pytest.mark.parametrize(
    "degrade", [FixedRate(48000, 8000), RandomChannel(48000, [1000, 12000], telephone=0.3)]
)
@pytest.mark.parametrize("seed", range(8))
def test_the_stated_cutoff_is_true(degrade, seed):
    narrow, cutoff = degrade(NOISE, 24000, np.random.default_rng(seed))
    kept, lost = (
        band_db(narrow, 48000, a * cutoff, b * cutoff)
        - band_db(NOISE, 48000, a * cutoff, b * cutoff)
        for a, b in ((0.5, 0.8), (1.5, 1.9))
    )
    assert abs(kept) < 0.5 and lost < -35


@pytest.mark.parametrize("law", ["ULAW", "ALAW"])
def test_g711_has_eight_bits_and_its_known_snr(law):
    coded = through_libsndfile(law, NOISE, 8000)
    assert len(np.unique(coded)) <= 256 and 36 < snr(coded, NOISE) < 39


def test_noise_has_the_chosen_snr_and_test_clips_are_unheard(tmp_path):
    for name in "abcde":
        soundfile.write(tmp_path / f"{name}.wav", NOISE[:5000], 16000)
    train, test = (NoiseMixer(str(tmp_path), [-5], 16000, flag) for flag in (True, False))
    assert test.clips.paths and not set(train.clips.paths) & set(test.clips.paths)
    noisy, drawn = train(NOISE, NOISE.std(), np.random.default_rng(0))
    assert snr(noisy, NOISE) == pytest.approx(-5, abs=0.05) and drawn == -5


@pytest.mark.parametrize("train", [True, False])
def test_only_training_inputs_vary(train):
    preprocess, data = BWEPreprocessor(CONFIG, train), {"speech": str(SPEECH / "john_01.flac")}
    assert np.array_equal(*(preprocess("a", data)["narrow"] for _ in range(2))) != train


def test_only_the_crop_is_read(monkeypatch):
    read, counts = soundfile.SoundFile.read, []

    def counting(file, frames, *args, **options):
        counts.append(frames)
        return read(file, frames, *args, **options)

    monkeypatch.setattr(soundfile.SoundFile, "read", counting)
    config = DEFAULTS | {"degradation_conf": {"input_fs": 4000}}
    BWEPreprocessor(config, True)("a", {"speech": str(SPEECH / "john_01.flac")})
    assert counts == [8000 + 2 * BWEPreprocessor.MARGIN]


def test_audio_at_another_rate_is_refused():
    with pytest.raises(InputError, match="16000 Hz, but the config has fs: 48000"):
        BWEPreprocessor(CONFIG | {"fs": 48000}, True)("a", {"speech": str(SPEECH / "john_01.flac")})


@pytest.mark.parametrize("snrs", [5, 0, "5", ["5 dB"]])
def test_snrs_must_be_a_list_of_numbers(snrs):
    config = {"fs": 16000, "degradation_conf": {"input_fs": 4000}, "noise_snrs": snrs}
    with pytest.raises(InputError, match="give a list of numbers"):
        Channel(config, train=True)
