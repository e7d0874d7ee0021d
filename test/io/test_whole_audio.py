"""Audio is read whole and at its own rate, or is refused."""

import os
import pickle
import tempfile
import tracemalloc

import kaldiio
import numpy as np
import pytest
import soundfile
import soxr

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.audio import AUDIO_SUFFIXES, open_audio
from espnet_cisbwe.io.entries import open_entry
from support import snr


@pytest.fixture
def wave(speech):
    return speech[:32000]


@pytest.mark.parametrize(
    ("name", "subtype", "given_fs", "fs"),
    [
        ("a.ul", "ULAW", None, 8000),
        ("a.al", "ALAW", None, 8000),
        ("a.vox", "VOX_ADPCM", None, 8000),
        ("a.sln16", "PCM_16", None, 16000),
        ("a.sln44", "PCM_16", 8000, 44100),
        ("a.ul", "ULAW", 16000, 16000),
        ("a.raw", "PCM_16", 11025, 11025),
    ],
)
def test_the_rate_of_a_headerless_file(name, subtype, given_fs, fs, wave, tmp_path):
    soundfile.write(tmp_path / name, wave, fs, subtype, format="RAW")
    assert (tmp_path / name).suffix in AUDIO_SUFFIXES
    audio = open_audio(tmp_path / name, given_fs)
    assert audio.fs == fs
    assert snr(audio.mono(), wave) > 10


@pytest.mark.parametrize("name", ["a.raw", "a.pcm", "a.sw", "a.ub", "a.uw"])
def test_a_rate_is_never_guessed(name, wave, tmp_path):
    soundfile.write(tmp_path / name, wave, 16000, "PCM_16", format="RAW")
    with pytest.raises(InputError, match="has no header"):
        open_audio(tmp_path / name)


@pytest.mark.parametrize("name", ["a.wav", "a.ul", "a.raw"])
def test_a_header_wins_over_the_suffix_and_a_given_rate(name, wave, tmp_path):
    soundfile.write(tmp_path / "a", wave, 16000, format="WAV")
    audio = open_audio((tmp_path / "a").rename(tmp_path / name), 8000)
    assert audio.fs == 16000
    assert snr(audio.mono(), wave) > 70


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.sph", {"format": "NIST"}),
        ("a.nist", {"subtype": "ULAW"}),
        ("a.w64", {}),
        ("a.rf64", {}),
        ("a.au", {}),
        ("little.au", {"endian": "LITTLE"}),
        ("a.caf", {}),
        ("a.aifc", {"format": "AIFF", "subtype": "FLOAT"}),
        ("big.wav", {"endian": "BIG"}),
        ("a.voc", {}),
        ("a.8svx", {"format": "SVX"}),
    ],
)
def test_a_file_that_lacks_its_last_samples_is_refused(name, options, wave, tmp_path):
    path = tmp_path / name
    soundfile.write(path, wave, 16000, **options)
    assert snr(open_audio(path).mono(), wave) > 30
    os.truncate(path, path.stat().st_size - 20)
    with pytest.raises(InputError, match=f"{name} is truncated"):
        open_audio(path)


def test_a_flac_of_unknown_length_has_its_true_length(wave, tmp_path):
    soundfile.write(tmp_path / "a.flac", wave, 16000)
    content = bytearray((tmp_path / "a.flac").read_bytes())
    content[22:26] = bytes(4)  # The count of samples, as an encoder leaves it in a pipe.
    (tmp_path / "a.flac").write_bytes(content)
    assert open_audio(tmp_path / "a.flac").samples == len(wave)


ID3V1 = b"TAG" + b"A title".ljust(125, b"\0")
ID3V2 = b"ID3\x04\0\0\0\0\x01\0" + b"\xff\xfb\x90\0" * 32  # Its content looks like frames.


@pytest.mark.parametrize(
    ("name", "options", "between"),
    [
        ("a.mp3", {}, b""),
        ("a.mp3", {}, ID3V1 + ID3V2),
        ("a.ogg", {}, b""),
        ("a.opus", {"format": "OGG", "subtype": "OPUS"}, b""),
        ("a.flac", {}, b""),
        ("a.wav", {}, b""),
    ],
    ids=["mp3", "tagged mp3", "vorbis", "opus", "flac", "wav"],
)
def test_joined_files_are_read_to_the_end(name, options, between, wave, tmp_path):
    contents = []
    for part in wave, wave[:20000]:
        soundfile.write(tmp_path / name, part, 16000, **options)
        contents.append((tmp_path / name).read_bytes())
    (tmp_path / name).write_bytes(between.join(contents))
    audio = open_audio(tmp_path / name)
    assert audio.samples == 52000
    assert snr(audio.mono(), np.concatenate([wave, wave[:20000]])) > 10


@pytest.mark.parametrize("name", ["a.mp3", "a.ogg"])
def test_joined_files_of_two_formats_lose_nothing(name, wave, tmp_path):
    high = soxr.resample(wave, 16000, 32000)
    soundfile.write(tmp_path / name, wave, 16000)
    first = (tmp_path / name).read_bytes()
    soundfile.write(tmp_path / name, np.stack([high, -high], axis=1), 32000)
    (tmp_path / name).write_bytes(first + (tmp_path / name).read_bytes())
    audio = open_audio(tmp_path / name)
    expected = np.stack([np.concatenate([high, high]), np.concatenate([high, -high])], axis=1)
    assert snr(audio.segment(0), expected) > 10
    assert "16000 and 32000 Hz" in audio.notes[0]


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_24", "FLOAT", "ULAW"])
def test_pipes_and_archives_of_any_wav(subtype, wave, tmp_path):
    soundfile.write(tmp_path / "a.wav", wave, 16000, subtype)
    content = (tmp_path / "a.wav").read_bytes()
    (tmp_path / "a.ark").write_bytes(b"a " + content + b"b " + content)
    expected = soundfile.read(tmp_path / "a.wav", dtype="float32")[0]
    for entry in f"cat {tmp_path}/a.wav | cat |", f"{tmp_path}/a.ark:2":
        np.testing.assert_array_equal(open_entry(entry).mono(), expected)


def test_an_archive_of_flac_is_read_but_a_pickle_is_not(wave, tmp_path):
    entries = {"a": (16000, wave)}
    kaldiio.save_ark(
        str(tmp_path / "a.ark"),
        entries,
        write_function="soundfile",
        write_kwargs={"format": "flac"},
    )
    assert snr(open_entry(f"{tmp_path}/a.ark:2").mono(), wave) > 70
    (tmp_path / "b.ark").write_bytes(b"a PKL" + pickle.dumps(entries["a"]))
    with pytest.raises(InputError, match="holds none"):
        open_entry(f"{tmp_path}/b.ark:2")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("(cat a.wav; echo lost the server >&2; exit 3) |", "status 3: lost the server"),
        ("(cat a.wav; exit 3) | cat |", "status 3"),
        ("head -c 9000 a.wav |", "truncated"),
    ],
)
def test_a_pipe_that_fails_halfway(command, cause, wave, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    soundfile.write("a.wav", wave, 16000)
    with pytest.raises(InputError, match=cause):
        open_entry(command)
    assert [path.name for path in tmp_path.iterdir()] == ["a.wav"]


def test_a_pipe_may_stop_reading_early_and_leaves_no_file(wave, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    soundfile.write("a.wav", wave, 16000)
    size = (tmp_path / "a.wav").stat().st_size
    assert len(open_entry(f"cat a.wav /dev/zero | head -c {size} |").mono()) == len(wave)
    assert [path.name for path in tmp_path.iterdir()] == ["a.wav"]


@pytest.mark.parametrize("subtype", ["PCM_16", "IMA_ADPCM"])
def test_a_segment_does_not_hold_the_whole_recording(subtype, tmp_path):
    samples = 4_000_000
    soundfile.write(tmp_path / "a.wav", np.zeros(samples, "i2"), 16000, subtype)
    tracemalloc.start()
    segment = open_audio(tmp_path / "a.wav").segment(3_000_000, 3_016_000)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert segment.shape == (16000, 1)
    assert peak_bytes < samples
