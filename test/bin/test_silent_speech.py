"""The command with a silent speech model, which is the tiny one among the stored files."""

import shutil
import zipfile
from pathlib import Path

import soundfile

from espnet_cisbwe.bin.infer import main
from support import ROOT, only_error

MODEL = ["--model", "ssi_silent.zip", "--vocoder", "griffin_lim"]


def test_speech_is_marked_and_replaces_only_our_own(call, capsys):
    Path("takes").mkdir()
    with zipfile.ZipFile(ROOT / "test/stored/format1.zip") as stored:
        stored.extract("ssi_silent.zip")
        stored.extract("a.npy", "takes")
        stored.extract("a.npz", "takes")
    shutil.copy("call.wav", "takes/a.wav")  # The sound that was recorded with the take.

    assert main(["takes/a.npy", "-o", "takes", *MODEL]) == 1
    assert "takes/a.wav" in only_error(capsys.readouterr().err)
    for _ in range(2):
        assert main(["takes", "-o", "speech", *MODEL]) == 0
        assert "left 1 other file unread (1 .wav)" in capsys.readouterr().out
    with soundfile.SoundFile("speech/a.wav") as file:
        for part in "speech is synthetic", "model ssi_silent.zip", "vocoder griffin_lim":
            assert part in file.comment

    Path("emg.scp").write_text("u takes/a.npy\n")
    Path("video.scp").write_text("u takes/a.npz\n")
    option = "--data_path_and_name_and_type"
    tables = [option, "emg.scp,emg,npy", option, "video.scp,video,video"]
    assert main([*tables, "-o", "listed", *MODEL]) == 0
    assert Path("listed/wav/u.wav").read_bytes() == Path("speech/a.wav").read_bytes()
    assert Path("listed/wav.scp").read_text().startswith("u ")
