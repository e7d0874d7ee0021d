import av
import kaldiio
import numpy as np
import pytest
import soundfile

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.audio import open_audio
from espnet_cisbwe.io.entries import open_entry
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
