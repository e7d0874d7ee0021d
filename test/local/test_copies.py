import numpy as np
import pytest
import soundfile

from espnet_cisbwe.dsp.resample import resample
from espnet_cisbwe.recipe.copies import find_audio_copies
from support import SPEECH


@pytest.mark.parametrize("name", ["a.wav", "a.mp3", "a.ogg"])
@pytest.mark.parametrize("fs", [8000, 16000])
def test_a_copy_is_found_in_any_format_and_the_best_comes_first(name, fs, speech, tmp_path):
    original = tmp_path / "z.flac"
    soundfile.write(original, resample(speech, 16000, 22050), 22050)
    delayed = 0.5 * np.pad(speech, (1106, 500))
    soundfile.write(tmp_path / name, resample(delayed, 16000, fs), fs)
    others = sorted(SPEECH.glob("john_*.flac"))
    assert find_audio_copies([tmp_path / name, original, *others]) == [[original, tmp_path / name]]


def test_recordings_that_are_only_alike_are_not_copies(tmp_path):
    first, second = (soundfile.read(SPEECH / f"cori_{n}.flac")[0][:32000] for n in ("02", "05"))
    hum = np.sqrt(2) * 4 * first.std() * np.sin(2 * np.pi * 50 * np.arange(32000) / 16000)
    waves = {
        "speech": first,
        "reversed, with the same spectrum": first[::-1],
        "the same opening": np.concatenate([first[:12000], second[12000:]]),
        "hum": second[::-1] + hum,
        "the same hum": np.roll(first, 16000) + hum,
        "silence": np.zeros(32000),
        "more silence": np.zeros(32000),
    }
    for name, wave in waves.items():
        soundfile.write(tmp_path / f"{name}.wav", wave, 16000, "FLOAT")
    (tmp_path / "broken.wav").write_text("not audio")
    assert find_audio_copies(tmp_path.iterdir()) == []


def test_a_long_copy_is_found(tmp_path):
    wave = np.concatenate([soundfile.read(path)[0] for path in sorted(SPEECH.glob("*.flac"))])
    wave = wave[: 70 * 16000]
    assert len(wave) == 70 * 16000
    soundfile.write(tmp_path / "a.wav", wave, 16000)
    soundfile.write(tmp_path / "b.wav", np.pad(resample(wave, 16000, 8000), 900), 8000, "ULAW")
    assert find_audio_copies(tmp_path.iterdir()) == [[tmp_path / "a.wav", tmp_path / "b.wav"]]


def test_a_copy_with_added_noise_is_found(speech, tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.15 * speech.std(), len(speech))
    soundfile.write(tmp_path / "a.wav", speech, 16000)
    soundfile.write(tmp_path / "b.wav", speech + noise, 16000)
    assert find_audio_copies(tmp_path.iterdir()) == [[tmp_path / "a.wav", tmp_path / "b.wav"]]
