"""The command and the Python API both say when a face is lost. Any video model will do."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import skimage.data
import yaml

from espnet_cisbwe import SilentSpeechSynthesizer
from espnet_cisbwe.bin.infer import main
from espnet_cisbwe.io.model_files import find_model


@pytest.fixture
def model():
    config = find_model("ssi_silent.zip").config
    config["video_conf"] |= {"crop": "face", "fps": 25}
    shutil.unpack_archive("ssi_silent.zip", "lips")
    Path("lips/config.yaml").write_text(yaml.dump(config))
    return "lips/model.pth"


def face_lost_for(frames):
    video = np.stack([skimage.data.astronaut()[:256, 100:356]] * 25)
    video[5 : 5 + frames] = 0
    return video


def test_python_warns(model):
    synthesizer = SilentSpeechSynthesizer.from_pretrained(model, vocoder="griffin_lim")
    with pytest.warns(UserWarning, match="lost in 3 of 25 frames"):
        synthesizer(video=face_lost_for(3))


def test_the_command_warns_of_a_short_loss_and_refuses_a_long_one(model, capsys):
    np.savez("short.npz", data=face_lost_for(3))
    np.savez("long.npz", data=face_lost_for(20))
    options = ["-o", "out", "--model", model, "--vocoder", "griffin_lim"]
    assert main(["short.npz", "long.npz", *options]) != 0
    printed = capsys.readouterr().err
    assert "warning: the face in short.npz is lost in 3 of 25 frames (0.20 to 0.32 s)" in printed
    assert "error: the face in long.npz is lost at 0.20 s" in printed
    assert [path.name for path in Path("out").glob("*.wav")] == ["short.wav"]
