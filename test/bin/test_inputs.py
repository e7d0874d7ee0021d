"""Which inputs the command reads, and what it says about the rest."""

import shutil
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile

from espnet_cisbwe.bin.infer import main
from support import files_in, only_error

COMMAND = "a touch ran; cat call.wav |\n"


@pytest.fixture
def folder(call):
    Path("in").mkdir()
    return Path("in")


def test_input_fs_sets_the_rate_of_headerless_files_only(call, folder):
    soundfile.write("in/a.ulaw", call, 8000, "ULAW", format="RAW")
    shutil.copy("call.wav", "in/b.wav")
    assert main(["in", "-o", "out", "--input_fs", "16000"]) == 0
    assert soundfile.info("out/a.wav").duration == 0.5
    assert soundfile.info("out/b.wav").duration == 1


def test_what_a_search_left_is_counted_by_suffix(folder, capsys):
    for name in "a.xyz", "b.XYZ", "notes", ".hidden":
        (folder / name).write_text("")
    assert main(["in", "-o", "in/out"]) == 1
    assert "only 2 .xyz, 1 without a suffix" in only_error(capsys.readouterr().err)
    shutil.copy("call.wav", folder)
    for _ in range(2):
        assert main(["in", "-o", "in/out"]) == 0
        assert "left 3 other files unread (2 .xyz, 1 without a suffix)" in capsys.readouterr().out


@pytest.mark.parametrize("is_data_dir", [False, True])
def test_the_users_own_audio_in_the_output_folder_is_counted(is_data_dir, folder, capsys):
    (folder / "out").mkdir()
    shutil.copy("call.wav", folder / "out/mine.wav")
    assert main(["in", "-o", "in/out"]) == 1
    assert "all the inputs in in lie in in/out" in only_error(capsys.readouterr().err)
    shutil.copy("call.wav", folder)
    if is_data_dir:
        (folder / "wav.scp").write_text("a in/call.wav\n")
        (folder / "utt2spk").write_text("a s\n")
    for _ in range(2):
        assert main(["in", "-o", "in/out"]) == 0
        assert "left 1 other file unread (1 .wav)" in capsys.readouterr().out


@pytest.mark.parametrize("table", [COMMAND, "a call.wav\n", "junk"])
def test_a_stray_table_neither_runs_nor_hides_audio(table, folder, capsys):
    (folder / "wav.scp").write_text(table)
    shutil.copy("call.wav", folder / "b.wav")
    assert main(["in", "-o", "out"]) == 0
    assert files_in(Path("out")) == {"b.wav"}
    assert not Path("ran").exists()
    assert "name in/wav.scp" in capsys.readouterr().err


def test_a_folder_with_only_a_table_of_commands_is_refused(folder, capsys):
    (folder / "wav.scp").write_text(COMMAND)
    assert main(["in", "-o", "out"]) == 1
    assert "name in/wav.scp" in only_error(capsys.readouterr().err)
    assert not Path("ran").exists()


def test_a_table_that_lists_all_of_its_folders_audio_is_followed(folder):
    shutil.copy("call.wav", folder / "b.wav")
    (folder / "wav.scp").write_text("a in/b.wav\n")
    assert main(["in", "-o", "out"]) == 0
    assert Path("out/wav/a.wav").exists()


@pytest.mark.parametrize("named", ["in", "in/wav.scp"])
def test_commands_are_announced(named, folder, capsys):
    (folder / "wav.scp").write_text(COMMAND)
    (folder / "utt2spk").write_text("a s\n")
    shutil.copy("call.wav", folder / "unlisted.wav")
    assert main([named, "-o", "out"]) == 0
    printed = capsys.readouterr()
    assert printed.err == "note: running 1 command from in/wav.scp\n"
    assert ("left 1 other file unread (1 .wav)" in printed.out) == (named == "in")
    assert Path("ran").exists()


def test_a_speaker_loses_the_utterances_that_were_skipped(folder):
    (folder / "wav.scp").write_text("a call.wav\nb lost.wav\nc lost.wav\n")
    (folder / "utt2spk").write_text("a s\nb s\nc t\n")
    (folder / "spk2utt").write_text("s a b\nt c\n")
    assert main(["in", "-o", "out"]) == 1
    assert Path("out/utt2spk").read_text() == "a s\n"
    assert Path("out/spk2utt").read_text() == "s a\n"


def test_a_second_track_is_mentioned(call, capsys):
    samples = (call * 32768).astype(np.int16)[None]
    with av.open("two.mka", "w") as container:
        tracks = [container.add_stream("pcm_s16le", 8000, layout="mono") for _ in range(2)]
        for track in tracks:
            frame = av.AudioFrame.from_ndarray(samples, "s16", "mono")
            frame.sample_rate = 8000
            container.mux(track.encode(frame))
    assert main(["two.mka", "-o", "a.wav"]) == 0
    (warning,) = capsys.readouterr().err.splitlines()
    assert "two.mka" in warning and "track" in warning
