import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from espnet_cisbwe import BandwidthExtender
from espnet_cisbwe.dsp.resample import resample
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.metrics.signal import lsd
from support import SPEECH, band_db, run, snr


@pytest.fixture(scope="module")
def call(speech):
    return resample(speech, 16000, 8000)


def test_the_missing_band_comes_back(extender, real_speech):
    narrow = resample(real_speech[:144000], 48000, 8000)
    before, after = resample(narrow, 8000, 48000), extender(narrow, 8000)
    assert lsd(after, real_speech[:144000]) < 0.35 * lsd(before, real_speech[:144000])


@pytest.mark.parametrize("fs", [4000, 8000, 16000])
def test_the_observed_band_and_the_level_are_kept_with_no_delay(extender, speech, fs):
    narrow = resample(speech[:32000], 16000, fs)
    extended, low = extender(narrow, fs), int(0.9 * fs)
    assert snr(resample(extended, 48000, low), resample(narrow, fs, low)) > 35
    assert abs(20 * np.log10(extended.std() / narrow.std())) < 0.5


def test_telephone_audio_is_found_in_a_44_khz_file(extender, call):
    wide = (resample(call, 8000, 44100) * 32768).astype("i2")
    found, expected = extender(wide, 44100), extender(call, 8000)
    assert band_db(found, 48000, 4500, 8000) == pytest.approx(
        band_db(expected, 48000, 4500, 8000), abs=2
    )


def test_full_band_audio_and_silence_pass_through(extender, real_speech, call):
    assert np.array_equal(extender(real_speech, 48000), real_speech)
    assert not extender(np.zeros(8000), 8000).any()
    paused = extender(np.concatenate([call[:8000], np.zeros(8000), call[8000:]]), 8000)
    assert np.abs(paused[52000:92000]).max() < 1e-6


def test_quiet_input_works_as_well_as_loud(extender, call):
    assert snr(1000 * extender(call / 1000, 8000), extender(call, 8000)) > 50


def test_channels_are_kept_and_a_voice_stays_where_it_is(extender, call, real_speech):
    panned = extender(np.stack([call, call, 0.25 * call, 0 * call], 1), 8000)
    assert snr(panned, extender(call, 8000)[:, None] * [1, 1, 0.25, 0]) > 70
    full, narrow = real_speech[:96000], resample(call, 8000, 48000)[:96000]
    mixed = extender(np.stack([full, narrow], 1), 48000)
    assert np.array_equal(mixed[:, 0], full) and snr(mixed[:, 1], extender(narrow, 48000)) > 70


@pytest.mark.parametrize("seconds", [0.013, 0.7])
def test_the_chunk_size_leaves_no_trace(extender, call, seconds, monkeypatch):
    whole = extender(call, 8000)
    assert np.array_equal(extender(call, 8000), whole)
    monkeypatch.setattr(extender.engine, "chunk_seconds", seconds)
    assert snr(extender(call, 8000), whole) > 90


@pytest.mark.parametrize(("block", "fs"), [(1, 48000), (160, 48000), (777, 16000)])
def test_streaming_gives_the_offline_result_within_its_latency(call, block, fs):
    extender, call = BandwidthExtender.from_pretrained(fs=fs), call[3000:9000]
    stream, pieces, given_out = extender.stream(8000), [], 0
    for start in range(0, len(call), block):
        pieces.append(stream(call[start : start + block]))
        given_out += len(pieces[-1])
        assert min(start + block, len(call)) / 8000 - given_out / fs <= stream.latency + 1e-4
    assert stream.latency <= 0.045
    assert snr(np.concatenate([*pieces, stream.flush()]), extender(call, 8000)) > 60


@given(
    samples=st.integers(1, 3000),
    fs=st.sampled_from([2000, 8000, 11025, 22050, 44100, 96000]),
    output_fs=st.sampled_from([16000, 44100, 48000]),
    block=st.integers(50, 2000),
)
def test_any_length_rate_and_block_gives_the_right_duration(
    extender, samples, fs, output_fs, block
):
    extender = BandwidthExtender(extender.engine, output_fs)
    wave, stream = np.random.default_rng(samples).uniform(-1, 1, samples), extender.stream(fs)
    live = [stream(wave[start : start + block]) for start in range(0, samples, block)]
    for output in extender(wave, fs), np.concatenate([*live, stream.flush()]):
        assert abs(len(output) - samples * output_fs / fs) <= 0.5 and np.isfinite(output).all()


@pytest.mark.parametrize(
    ("audio", "fs", "cause"),
    [
        (np.zeros(0), 8000, "no samples"),
        (np.array([0, np.nan]), 8000, "NaN"),
        (np.zeros((2, 8000)), 8000, r"must be \(samples, channels\)"),
        (np.zeros(100), 8, "rate of 8 Hz"),
        (np.zeros(100, "i8"), 8000, "int64"),
    ],
)
def test_bad_arrays_are_explained(extender, audio, fs, cause):
    with pytest.raises(InputError, match=cause):
        extender(audio, fs)


def test_the_bundled_model_loads_neither_torch_nor_espnet(tmp_path):
    script = (
        "import sys; from espnet_cisbwe.bin.infer import main; assert main(sys.argv[1:]) == 0; "
        "assert not {'torch', 'espnet2', 'scipy'} & set(sys.modules)"
    )
    run(sys.executable, "-c", script, SPEECH / "cori_02.flac", "-o", tmp_path / "a.wav")
    assert (tmp_path / "a.wav").exists()
