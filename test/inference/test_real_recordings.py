"""The bundled model on what real recordings are like. Each wave is simulated from clean speech."""

import numpy as np
import pytest
from scipy import signal

from espnet_cisbwe import BandwidthExtender
from espnet_cisbwe.dsp.resample import resample, through_rate
from espnet_cisbwe.inference.controls import FOLLOW, Tally
from support import band_db, snr

FS = 48000
UPPER_BAND = (4500, 9000)
BASS = (80, 200)


def noise(samples, seed=0):
    return np.random.default_rng(seed).standard_normal(samples, "f4")


def clipped(wave):
    limit = np.quantile(np.abs(wave), 0.998)
    return wave.clip(-limit, limit)


def with_crackle(wave):
    clicks = noise(len(wave)) * (noise(len(wave), 1) > 3.3)
    return wave + clicks * wave.std() / clicks.std() / 10 ** (30 / 20)


NARROWED = {
    "clipped": lambda wave: clipped(through_rate(wave, FS, 8000)),
    "crackling": lambda wave: with_crackle(through_rate(wave, FS, 8000)),
    "muffled": lambda wave: signal.sosfilt(signal.butter(4, 2500, fs=FS, output="sos"), wave),
}


@pytest.mark.parametrize("name", NARROWED)
def test_narrowband_speech_is_found_behind_a_disguise(name, extender, real_speech):
    narrow = NARROWED[name](real_speech)
    true_level = band_db(real_speech, FS, *UPPER_BAND)
    assert band_db(narrow, FS, *UPPER_BAND) < true_level - 10
    assert band_db(extender(narrow, FS), FS, *UPPER_BAND) == pytest.approx(true_level, abs=6)


@pytest.mark.parametrize("live", [False, True])
def test_a_phone_guest_is_extended_and_the_host_is_not(live, extender, real_speech):
    podcast = np.concatenate([real_speech, through_rate(real_speech, FS, 8000), real_speech])
    if live:
        stream = extender.stream(FS)
        output = np.concatenate([*map(stream, np.array_split(podcast, 40)), stream.flush()])
    else:
        output = extender(podcast, FS)
    host, guest, host_again = np.split(output, 3)
    assert snr(host, real_speech) > 50 and snr(host_again, real_speech) > 50
    true_level = band_db(real_speech, FS, *UPPER_BAND)
    assert band_db(guest, FS, *UPPER_BAND) == pytest.approx(true_level, abs=6)


def test_a_change_of_band_in_mid_word_makes_no_click(extender, real_speech):
    narrow = through_rate(real_speech, FS, 8000)
    loudest = int(np.abs(real_speech).argmax())
    fade = np.clip((np.arange(len(narrow)) - loudest) / 480, 0, 1).astype("f4")
    for first, second in [(real_speech, narrow), (narrow, real_speech)]:
        joined = first + fade * (second - first)
        steps = np.abs(np.diff(extender(joined, FS) - joined, 4))
        usual_steps = np.abs(np.diff(extender(narrow, FS) - narrow, 4))
        around = slice(loudest - 2400, loudest + 9600)
        assert 0 < steps[around].max() < 2 * usual_steps[around].max()


def test_a_telephone_gets_its_bass_back_and_other_speech_keeps_its_own(extender, real_speech):
    line = signal.butter(6, [300, 3400], "bandpass", fs=8000, output="sos")
    whole = resample(real_speech, FS, 8000)
    call = signal.sosfilt(line, whole)
    true_level = band_db(real_speech, FS, *BASS)
    level_before = band_db(resample(call, 8000, FS), FS, *BASS)
    # Training prefers too little bass to too much, which booms.
    assert level_before + 20 < band_db(extender(call, 8000), FS, *BASS) < true_level
    assert snr(resample(extender(whole, 8000), FS, 1000), resample(whole, 8000, 1000)) > 35

    high_pass = signal.butter(6, 300, "highpass", fs=16000, output="sos")
    thin = signal.sosfilt(high_pass, resample(real_speech, FS, 16000))
    assert snr(resample(extender(thin, 16000), FS, 1000), resample(thin, 16000, 1000)) > 35


def test_a_given_cutoff_overrides_the_listener(extender, speech):
    wave = through_rate(speech, 16000, 8000)
    assert np.array_equal(extender(wave, 16000, strength=0), resample(wave, 16000, FS))
    wide = resample(wave, 16000, FS)
    assert np.array_equal(extender(wide, FS, cutoff=20000), wide)


@pytest.mark.parametrize("name", ["sawtooth", "hiss"])
def test_what_is_not_speech_gains_almost_nothing(name, extender):
    sawtooth = resample(signal.sawtooth(2 * np.pi * 125 * np.arange(4 * FS) / FS), FS, 8000)
    wave = 0.1 * (sawtooth if name == "sawtooth" else noise(32000))
    assert snr(extender(wave, 8000), extender(wave, 8000, strength=0)) > 18


def test_strength_scales_the_added_band_alone(extender, speech):
    call = resample(speech, 16000, 8000)
    plain = resample(call, 8000, FS)
    added = extender(call, 8000) - plain
    assert snr(extender(call, 8000, strength=0.5) - plain, added / 2) > 60


def test_denoising_removes_as_much_as_it_is_asked_to(speech):
    extender = BandwidthExtender.from_pretrained(fs=8000, denoise=True)
    clean = resample(speech, 16000, 8000)
    hum = np.sin(2 * np.pi * 50 * np.arange(len(clean)) / 8000)
    noisy = (clean + clean.std() * (0.4 * noise(len(clean)) + 0.5 * hum)).astype("f4")
    denoised = extender(noisy, 8000)
    assert snr(denoised, clean) > snr(noisy, clean) + 6
    assert snr(extender(noisy, 8000, denoise=0.5), (noisy + denoised) / 2) > 60
    assert np.array_equal(extender(noisy, 8000, denoise=False), noisy)
    assert snr(extender(clean, 8000), clean) > 25


def added_correlation(extender, left, right):
    pair = np.stack([left, right], 1)
    added = extender(pair, 8000) - resample(pair, 8000, FS)
    return np.corrcoef(added.T)[0, 1]


def test_a_centred_voice_stays_centred_and_two_voices_stay_apart(extender, speech):
    call = resample(speech, 16000, 8000)
    left, right = (call + call.std() / 30 * noise(len(call), seed) for seed in (0, 1))
    assert added_correlation(extender, left, right) > 0.95

    other = call[::-1]
    apart = extender(np.stack([call, other], 1), 8000)
    assert snr(apart[:, 0], extender(call, 8000)) > 40
    assert snr(apart[:, 1], extender(other, 8000)) > 40


def test_a_narrowband_copy_beside_its_original_is_still_extended(extender, real_speech):
    narrow = through_rate(real_speech, FS, 8000)
    output = extender(np.stack([real_speech, narrow], 1), FS)
    assert snr(output[:, 1], extender(narrow, FS)) > 70


def test_a_stereo_stream_gives_the_offline_result(extender, speech):
    pair = speech[:20000, None] + 0.003 * noise(40000).reshape(-1, 2)
    stream = extender.stream(16000, channels=2, denoise=True)
    live = np.concatenate([*map(stream, np.array_split(pair, 37)), stream.flush()])
    assert snr(live, extender(pair, 16000, denoise=True)) > 40


def test_a_tally_weighs_frames_by_their_speech():
    tally = Tally(FOLLOW, full_band=17000)
    # Each row is a cut-off, the power of the speech and the power of the noise.
    tally.add(np.array([[3400, 4, 0.1], [3400, 4, 0.1], [7000, 1, 0.1], [1000, 0, 0.1]]))
    tally.add(np.array([[22000, 25, 3]]))
    assert tally.finding() == pytest.approx((3400, 0.5, 10), rel=0.005)
