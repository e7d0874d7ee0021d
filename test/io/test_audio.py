import av
import kaldiio
import numpy as np
import pytest
import soundfile

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.audio import open_audio
from espnet_cisbwe.io.audio_output import write_audio, write_blocks
from espnet_cisbwe.io.kaldi import open_entry
from support import snr


@pytest.mark.parametrize(
    ("name", "options", "least"),
    [
        ("a.wav", {"subtype": "PCM_U8"}, 20),
        ("a.WAV", {"subtype": "PCM_24", "format": "WAVEX"}, 90),
        ("a.wav", {"subtype": "DOUBLE"}, 90),
        ("a.wav", {"subtype": "ALAW"}, 30),
        ("a.wav", {"subtype": "GSM610"}, 5),
        ("a.flac", {}, 90),
        ("a.ogg", {}, 10),
        ("a.opus", {"format": "OGG", "subtype": "OPUS"}, 10),
        ("a.mp3", {}, 10),
        ("a: misnamed.mp3", {"format": "FLAC"}, 90),
    ],
)
def test_formats_read_with_no_delay(name, options, least, speech, tmp_path):
    soundfile.write(tmp_path / name, speech[:32000], 16000, **options)
    assert snr(open_audio(tmp_path / name).mono(), speech[:32000]) > least


def encode(path, codec, sample_format, wave):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 16000, layout="mono")
        frame = av.AudioFrame.from_ndarray(wave[None], sample_format, "mono")
        frame.sample_rate, frame.pts = 16000, 0
        container.mux([*stream.encode(frame), *stream.encode()])


@pytest.mark.parametrize("name", ["a.m4a", "a.mp4"])
def test_aac_loses_its_padding(name, speech, tmp_path):
    encode(tmp_path / name, "aac", "fltp", speech[:32000])
    assert snr(open_audio(tmp_path / name).mono(), speech[:32000]) > 10


@pytest.mark.parametrize(
    ("name", "subtype"), [("a.ulaw", "ULAW"), ("a.ALAW", "ALAW"), ("a.sln", "PCM_16")]
)
def test_headerless_telephone_files(name, subtype, speech, tmp_path):
    soundfile.write(tmp_path / name, speech, 8000, subtype, format="RAW")
    audio = open_audio(tmp_path / name)
    assert audio.fs == 8000 and snr(audio.mono(), speech) > 30


@pytest.mark.parametrize("name", ["a.webm", "a.mkv"])
def test_matroska_has_a_length(name, speech, tmp_path):
    encode(tmp_path / name, "libopus", "flt", speech[:32000])
    audio = open_audio(tmp_path / name)
    assert audio.samples / audio.fs == pytest.approx(2, abs=0.05)


@pytest.mark.parametrize("length", [b"\0\0\0\0", b"\xff\xff\xff\xff", b"\0\xf0\xff\x7f"])
def test_a_length_that_was_never_filled_in(length, speech, tmp_path):
    soundfile.write(path := tmp_path / "a.wav", speech, 16000)
    whole = path.read_bytes()
    path.write_bytes(whole[:4] + length + whole[8:40] + length + whole[44:])
    assert snr(open_audio(path).mono(), speech) > 90


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.aiff", "a.mp3", "a.ogg"])
def test_truncation_is_reported(name, speech, tmp_path):
    soundfile.write(path := tmp_path / name, np.tile(speech, 3), 16000)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=f"{name}.*truncated"):
        open_audio(path).mono()


def test_pipes_and_archives(speech, tmp_path):
    soundfile.write(tmp_path / "a.wav", speech, 16000)
    samples = soundfile.read(tmp_path / "a.wav", dtype="int16")[0]
    kaldiio.save_ark(str(tmp_path / "a.ark"), {"a": (16000, samples)}, str(tmp_path / "a.scp"))
    for entry in f"cat {tmp_path}/a.wav |", (tmp_path / "a.scp").read_text().split()[1]:
        assert snr(open_entry(entry).mono(), speech) > 90
    with pytest.raises(InputError, match="gave no audio"):
        open_entry("false |")


def test_loud_samples_are_kept_or_counted_but_never_wrapped(tmp_path):
    loud = np.array([1.5, -1.5, 0.5], "f4")
    assert write_audio(tmp_path / "a.wav", loud, 8000) == 0
    assert write_audio(tmp_path / "a.flac", loud, 8000) == 2
    np.testing.assert_array_equal(soundfile.read(tmp_path / "a.wav")[0], loud)
    np.testing.assert_allclose(soundfile.read(tmp_path / "a.flac")[0], [1, -1, 0.5], atol=1e-6)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def blocks():
        yield np.zeros((100, 1), "f4")
        raise KeyboardInterrupt

    (tmp_path / "a.wav").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_blocks(tmp_path / "a.wav", blocks(), 8000, 1)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.ogg", "a.mp3"])
def test_segments_are_slices_of_the_whole(name, speech, tmp_path):
    stereo = np.stack([speech[:32000], speech[:32000][::-1]], axis=1)
    soundfile.write(tmp_path / name, np.tile(stereo, (3, 1)), 16000)
    audio = open_audio(tmp_path / name)
    whole = np.concatenate(list(audio.blocks()))
    for start, stop in (70000, 71000), (5, 70000), (90000, None), (95000, 99000), (99000, None):
        np.testing.assert_array_equal(audio.segment(start, stop), whole[start:stop])
