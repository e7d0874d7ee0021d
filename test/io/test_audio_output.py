import resource
import struct
import wave

import av
import numpy as np
import pytest
import soundfile

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io import wav_output
from espnet_cisbwe.io.audio import open_audio
from espnet_cisbwe.io.audio_output import write_audio, write_blocks
from espnet_cisbwe.io.marks import is_our_output, make_mark

NAMES = ["a.wav", "a.flac", "a.ogg", "a.opus", "a.mp3"]
MARK = make_mark("this is a test", {"model": "Año\n1", "unset": None})


def tone(frequency, samples=16000):
    return 0.3 * np.sin(2 * np.pi * frequency * np.arange(samples) / 16000).astype("f4")


@pytest.mark.parametrize("subtype", wav_output.ENCODINGS)
@pytest.mark.parametrize("is_long", [False, True])
def test_wav_and_rf64_hold_what_libsndfile_would_write(subtype, is_long, tmp_path, monkeypatch):
    if is_long:
        monkeypatch.setattr(wav_output, "LARGEST_WAV_BYTES", 1000)
    audio = np.stack([tone(frequency, 1001) for frequency in (300, 400, 500)], axis=1)
    write_blocks(tmp_path / "a.wav", iter([audio[:7], audio[7:]]), 16000, 3, subtype, MARK)
    soundfile.write(tmp_path / "expected.wav", audio, 16000, subtype)

    info = soundfile.info(tmp_path / "a.wav")
    assert (info.format, info.subtype) == ("RF64" if is_long else "WAV", subtype)
    assert "(should be" not in info.extra_info
    found, fs = soundfile.read(tmp_path / "a.wav")
    assert fs == 16000
    np.testing.assert_array_equal(found, soundfile.read(tmp_path / "expected.wav")[0])
    with av.open(str(tmp_path / "a.wav")) as container:
        assert sum(frame.samples for frame in container.decode(audio=0)) == 1001


def test_wav_headers_suit_strict_readers(tmp_path):
    write_audio(tmp_path / "a.wav", tone(300), 16000, "PCM_16", MARK)
    with wave.open(str(tmp_path / "a.wav")) as file:
        assert file.getnframes() == 16000
    # sox wants a float file's fmt chunk to end in the size of its extension.
    write_audio(tmp_path / "a.wav", tone(300), 16000)
    header = struct.unpack_from("<12x4sIH14xH4s", (tmp_path / "a.wav").read_bytes())
    assert header == (b"fmt ", 18, 3, 0, b"fact")


@pytest.mark.parametrize(
    ("name", "subtype"), [*((name, None) for name in NAMES), ("a.wav", "IMA_ADPCM")]
)
def test_a_mark_is_a_comment_that_any_change_voids(name, subtype, tmp_path):
    path = tmp_path / name
    write_audio(path, tone(300), 16000, subtype, MARK)
    with av.open(str(path)) as container:
        tags = container.metadata | container.streams.audio[0].metadata
    (comment,) = (text for tag, text in tags.items() if tag.lower().startswith("comment"))
    assert r": this is a test; model A\xf1o\n1; crc32 " in comment
    assert len(soundfile.read(path)[0]) >= 16000
    assert is_our_output(path)

    content = bytearray(path.read_bytes())
    content[-200] ^= 1
    path.write_bytes(content)
    assert not is_our_output(path)


@pytest.mark.parametrize("name", ["a.ogg", "a.opus"])
@pytest.mark.parametrize(
    "speakers",
    [
        "FL FR FC",
        "FL FR BL BR",
        "FL FR FC BL BR",
        "FL FR FC LFE BL BR",
        "FL FR FC LFE BC SL SR",
        "FL FR FC LFE BL BR SL SR",
    ],
)
def test_surround_channels_reach_their_speakers(speakers, name, tmp_path):
    frequencies = {speaker: 100 + 20 * n for n, speaker in enumerate(speakers.split())}
    write_audio(tmp_path / name, np.stack([tone(f) for f in frequencies.values()], axis=1), 16000)
    with av.open(str(tmp_path / name)) as container:
        frames = list(container.decode(audio=0))
    decoded = np.concatenate([frame.to_ndarray() for frame in frames], axis=1)
    peaks = np.abs(np.fft.rfft(decoded, frames[0].sample_rate)).argmax(axis=1)
    names = [channel.name for channel in frames[0].layout.channels]
    assert dict(zip(names, peaks, strict=True)) == frequencies


@pytest.mark.parametrize("name", ["a.ogg", "a.opus"])
def test_surround_channels_are_read_back_in_their_order(name, tmp_path):
    frequencies = [100, 120, 140, 160, 180, 200]
    write_audio(tmp_path / name, np.stack([tone(f) for f in frequencies], axis=1), 16000)
    audio = open_audio(tmp_path / name)
    spectra = np.abs(np.fft.rfft(audio.segment(0), audio.fs, axis=0))
    assert list(spectra.argmax(axis=0)) == frequencies


def test_a_compressed_file_of_no_samples_is_refused(tmp_path):
    with pytest.raises(InputError, match="no samples"):
        write_audio(tmp_path / "a.flac", np.zeros(0, "f4"), 8000, mark=MARK)
    assert not list(tmp_path.iterdir())


def test_loud_samples_are_kept_in_floats_and_limited_in_integers(tmp_path):
    loud = np.array([1.5, -1.5, 0.5], "f4")
    assert write_audio(tmp_path / "a.wav", loud, 8000) == 0
    assert write_audio(tmp_path / "a.flac", loud, 8000) == 2
    np.testing.assert_array_equal(soundfile.read(tmp_path / "a.wav")[0], loud)
    np.testing.assert_allclose(soundfile.read(tmp_path / "a.flac")[0], loud * 0.659, atol=1e-3)


@pytest.mark.parametrize("name", [*NAMES, "a.m4a", "a.mkv"])
@pytest.mark.parametrize("missing_bytes", [1, 700, 2500])
def test_a_disk_that_fills_at_the_end_leaves_the_old_file(name, missing_bytes, speech, tmp_path):
    path = tmp_path / name
    write_audio(path, speech, 16000, mark=MARK)
    good = path.read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(good) - missing_bytes, limits[1]))
    try:
        with pytest.raises(OSError, match=name):
            write_audio(path, speech, 16000, mark=MARK)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [good]


@pytest.mark.parametrize("name", [*NAMES, "a.m4a", "a.mkv"])
def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(name, tmp_path):
    def blocks():
        yield np.zeros((100, 1), "f4")
        raise KeyboardInterrupt

    (tmp_path / name).write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_blocks(tmp_path / name, blocks(), 8000, 1)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
