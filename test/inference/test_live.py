"""Streams of fixed blocks, the documented server, and copies for worker processes."""

import copy
import io
import itertools
import multiprocessing
import pickle
import re
import shutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
import soundfile
from websockets.sync.client import connect

from espnet_cisbwe import BandwidthExtender
from espnet_cisbwe.dsp.resample import resample
from espnet_cisbwe.inference.engine import OnnxEngine
from espnet_cisbwe.io.model_files import find_model
from support import ROOT, snr


@pytest.mark.parametrize(
    ("fs", "output_fs", "sizes", "channels"),
    [
        (8000, 48000, [80], 1),
        (8000, 16000, [1], 1),
        (16000, 16000, [320, 0, 7], 2),
        (11025, 44100, [3], 1),
        (8000, 22050, [80, 1], 1),
    ],
)
def test_fixed_blocks_are_the_plain_stream_after_silence(fs, output_fs, sizes, channels, speech):
    extender = BandwidthExtender.from_pretrained(fs=output_fs)
    wave = resample(speech[8000:11200], 16000, fs)[:, None].repeat(channels, 1)
    stream = extender.stream(fs, channels=channels, fixed_blocks=True)
    pieces = []
    start = 0
    for size in itertools.cycle(sizes):
        block = wave[start : start + size]
        pieces.append(stream(block))
        start += len(block)
        assert abs(len(pieces[-1]) - len(block) * output_fs / fs) < 1
        if start == len(wave):
            break
    assert sum(map(len, pieces)) == round(len(wave) * output_fs / fs)

    plain = extender.stream(fs, channels=channels)
    expected = np.concatenate([plain(wave), plain.flush()])
    silence, sound = np.split(np.concatenate([*pieces, stream.flush()]), [-len(expected)])
    assert snr(sound, expected) > 80 and not silence.any()
    assert len(silence) / output_fs == stream.latency == pytest.approx(plain.latency, abs=1e-4)


def test_the_documented_server_keeps_two_calls_apart(speech):
    (code,) = re.findall(r"```py\n(import io\n.*?)```", (ROOT / "docs/python.md").read_text(), re.S)
    raw = {"format": "RAW", "subtype": "ULAW"}
    calls = []
    for start in 8000, 24000:
        soundfile.write(file := io.BytesIO(), speech[start:][:8000:2], 8000, **raw)
        calls.append(file.getvalue())

    replies = [[], []]
    with subprocess.Popen([sys.executable, "-c", code, "0"], stdout=subprocess.PIPE) as server:
        try:
            address = f"ws://127.0.0.1:{int(server.stdout.readline().split()[-1])}"
            with connect(address, proxy=None) as first, connect(address, proxy=None) as second:
                for start in range(0, 4000, 160):
                    first.send(calls[0][start : start + 160])
                    second.send(calls[1][start : start + 160])
                    replies[0].append(first.recv(60))
                    replies[1].append(second.recv(60))
        finally:
            server.terminate()

    extender = BandwidthExtender.from_pretrained(fs=16000)
    for call, frames in zip(calls, replies, strict=True):
        assert {len(frame) for frame in frames} == {640}
        narrow, _ = soundfile.read(io.BytesIO(call), samplerate=8000, channels=1, **raw)
        expected = extender.stream(8000, fixed_blocks=True)(narrow)
        assert snr(np.frombuffer(b"".join(frames), "<i2") / 32767, expected) > 50


def test_an_extender_goes_to_a_worker_process_without_its_files(speech, tmp_path):
    files = find_model()
    folder = shutil.copytree(files.graph.parent, tmp_path / "model")
    engine = OnnxEngine(folder / files.graph.name, 1, folder / files.weights.name)
    shutil.rmtree(folder)
    extender = BandwidthExtender(engine, fs=24000, denoise=True, strength=0.5)
    expected = extender(speech[:8000], 16000)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert np.array_equal(pool.submit(extender, speech[:8000], 16000).result(), expected)
    assert np.array_equal(copy.deepcopy(extender)(speech[:8000], 16000), expected)


def test_an_extender_that_runs_on_torch_can_be_pickled(speech):
    files = find_model()
    files.graph = None
    extender = BandwidthExtender.from_pretrained(files)
    expected = extender(speech[:4000], 8000)
    assert np.array_equal(pickle.loads(pickle.dumps(extender))(speech[:4000], 8000), expected)
