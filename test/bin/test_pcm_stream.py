import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from espnet_cisbwe.bin.infer import main
from espnet_cisbwe.io.marks import is_our_output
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
        status = main(["-", "-o", "-", "--format", "raw", *options])
        printed = capsysbinary.readouterr()
        return status, np.frombuffer(printed.out, "<i2") / 32768, printed.err.decode()

    return run


def test_pcm_streams_through_pipes(call, extender):
    command = ["cisbwe", "-", "-o", "-", "--input-fs", "8000"]
    output = subprocess.check_output(command, input=encoded(call, "RAW"))
    assert snr(np.frombuffer(output, "<i2") / 32768, extender(call, 8000, 4000)) > 45


def test_wav_streams_through_pipes_before_its_input_ends(call, extender):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    content = encoded(call, "WAV")
    with subprocess.Popen(["cisbwe", "-", "-o", "-"], **pipes) as process:
        process.stdin.write(content[:4001])
        process.stdin.flush()
        early = process.stdout.read(4000)
        process.stdin.write(content[4001:])
        process.stdin.close()
        output, fs = soundfile.read(io.BytesIO(early + process.stdout.read()))
    assert (process.returncode, fs) == (0, 48000) and b"synthetic" in early
    assert snr(output, extender(call, 8000, 4000)) > 45


@pytest.mark.parametrize("mode", ["wb", "ab"])
def test_a_file_goes_to_standard_output_as_wav(mode, call, extender, monkeypatch):
    with Path("out.wav").open(mode) as file:
        monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(file))
        assert main(["call.wav", "-o", "-", "--subtype", "float"]) == 0
    assert snr(soundfile.read("out.wav")[0], extender(call, 8000)) > 100


@pytest.mark.parametrize(
    ("format", "subtype"), [("WAVEX", "PCM_24"), ("WAV", "FLOAT"), ("WAV", "ULAW")]
)
def test_standard_input_goes_to_a_file(format, subtype, call, extender, monkeypatch):
    content = encoded(call[:3001], format, subtype)
    for status, output in (0, "a.wav"), (1, "call.wav"):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        assert main(["-", "-o", output]) == status
    expected = extender(*soundfile.read(io.BytesIO(content)), 4000)
    assert snr(soundfile.read("a.wav")[0], expected) > 45
    assert is_our_output(Path("a.wav"))


def test_the_file_on_standard_input_is_never_replaced(call, monkeypatch, capsys):
    before = Path("call.wav").read_bytes()
    with Path("call.wav").open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        assert main(["-", "-o", "call.wav", "--overwrite"]) == 1
    assert "call.wav is an input" in only_error(capsys.readouterr().err)
    assert Path("call.wav").read_bytes() == before


@pytest.mark.parametrize("options", [[], ["--input_fs", "8000"]])
def test_empty_standard_input_replaces_no_file(options, call, monkeypatch, capsys):
    before = Path("call.wav").read_bytes()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO()))
    assert main(["-", "-o", "call.wav", "--overwrite", *options]) == 1
    assert "holds no samples" in only_error(capsys.readouterr().err)
    assert Path("call.wav").read_bytes() == before


def test_a_folder_cannot_go_to_standard_output(call, capsys):
    assert main([".", "-o", "-"]) == 1
    assert "is a folder" in only_error(capsys.readouterr().err)


def test_a_wav_header_and_its_metadata_are_not_taken_for_samples(call, stream):
    stereo = np.stack([call, call[::-1]], axis=1)[:2000]
    _, expected, _ = stream(encoded(stereo, "RAW"), "--input_fs", "8000", "--channels", "2")
    wav = encoded(stereo, "WAV")
    tagged = wav + b"LIST\x04\0\0\0INFO"
    endless = wav[:4] + b"\xff" * 4 + wav[8:40] + b"\xff" * 4 + wav[44:]
    for content in wav, tagged, endless:
        status, output, _ = stream(content)
        assert status == 0
        np.testing.assert_allclose(output, expected, atol=1e-4, strict=True)
    faults = {wav[:-400]: "ended before", wav + wav: "goes on past", wav[:30]: "damaged"}
    for content, cause in faults.items():
        status, _, message = stream(content)
        assert status == 1
        assert cause in message


@pytest.mark.parametrize(
    ("format", "subtype", "options", "cause"),
    [
        ("WAV", "PCM_16", "--input_fs 16000", "at 8000 Hz"),
        ("WAV", "IMA_ADPCM", "", "compressed WAV"),
        ("WAV", "PCM_16", "--format flac", "wav or raw"),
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
