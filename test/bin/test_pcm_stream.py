import io
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from espnet_cisbwe.bin.infer import main
from support import only_error, snr


def encoded(audio, format, subtype="PCM_16"):
    file = io.BytesIO()
    soundfile.write(file, audio, 8000, subtype, format=format)
    return file.getvalue()


@pytest.fixture
def stream(monkeypatch, capsysbinary):
    """A function that streams bytes, and gives the status, the samples and the messages."""

    def run(content, *options):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        status = main(["-", "-o", "-", *options])
        printed = capsysbinary.readouterr()
        return status, np.frombuffer(printed.out, "<i2") / 32768, printed.err.decode()

    return run


@pytest.mark.parametrize("format", ["RAW", "WAV"])
def test_pcm_streams_through_pipes(format, call, extender):
    command = ["cisbwe", "-", "-o", "-", "--input-fs", "8000"]
    output = subprocess.check_output(command, input=encoded(call, format))
    assert snr(np.frombuffer(output, "<i2") / 32768, extender(call, 8000, 4000)) > 45


def test_a_wav_header_and_its_metadata_are_not_taken_for_samples(call, stream):
    stereo = np.stack([call, call[::-1]], axis=1)[:2000]
    _, expected, _ = stream(encoded(stereo, "RAW"), "--input_fs", "8000", "--channels", "2")
    wav = encoded(stereo, "WAV")
    tagged = wav + b"LIST\x04\0\0\0INFO"
    endless = wav[:4] + b"\xff" * 4 + wav[8:40] + b"\xff" * 4 + wav[44:]
    for content in wav, tagged, endless:
        status, output, message = stream(content)
        assert status == 0
        assert "raw 16-bit PCM at 48000 Hz" in message
        np.testing.assert_allclose(output, expected, atol=1e-4, strict=True)
    for content, cause in (wav[:-400], "ended before"), (wav + wav, "goes on past"):
        status, _, message = stream(content)
        assert status == 1
        assert cause in message


@pytest.mark.parametrize(
    ("format", "subtype", "options", "cause"),
    [
        ("WAV", "PCM_16", "--input_fs 16000", "at 8000 Hz"),
        ("WAV", "PCM_24", "", "24-bit"),
        ("WAV", "FLOAT", "", "not a WAV file of 16-bit PCM"),
        ("FLAC", "PCM_16", "--input_fs 8000", "not raw PCM"),
        ("RAW", "PCM_16", "", "--input_fs RATE"),
    ],
)
def test_what_cannot_be_streamed_makes_no_sound(format, subtype, options, cause, call, stream):
    status, output, message = stream(encoded(call, format, subtype), *options.split())
    assert (status, len(output)) == (1, 0)
    assert cause in only_error(message)


def test_loud_input_clips_neither_a_stream_nor_a_file(call, extender, stream):
    loud = (3 * call / np.abs(call).max()).clip(-0.99, 0.99)
    loud[4000:] *= 0.1
    soundfile.write("loud.wav", loud, 8000)
    exact = extender(soundfile.read("loud.wav")[0], 8000, 4000)
    assert np.abs(exact).max() > 1.01

    _, streamed, message = stream(encoded(loud, "RAW"), "--input_fs", "8000")
    assert "lowered briefly" in message
    assert main(["loud.wav", "-o", "a.flac", "--cutoff", "4000"]) == 0
    for output in streamed, soundfile.read("a.flac")[0]:
        assert np.count_nonzero(np.abs(output) >= 32767 / 32768) == 0
        assert snr(output[30000:], exact[30000:]) > 40
