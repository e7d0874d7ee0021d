"""The commands replace only what they wrote."""

import shutil
from pathlib import Path

import pytest
import soundfile
from PIL import Image

from espnet_cisbwe import __version__
from espnet_cisbwe.bin import export
from espnet_cisbwe.bin.infer import main
from support import only_error


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def write_files(folder, texts):
    Path(folder).mkdir(exist_ok=True)
    for name, text in texts.items():
        Path(folder, name).write_text(text)


@pytest.fixture
def refusal(capsys):
    """A function that runs a command which must fail and change nothing, and gives its error."""

    def refuse(words, command=main):
        before = contents()
        capsys.readouterr()
        assert command(words.split()) == 1
        assert contents() == before
        return only_error(capsys.readouterr().err)

    return refuse


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.ogg", "a.opus", "a.mp3"])
def test_a_users_file_needs_overwrite_but_ours_or_an_empty_one_does_not(name, call, refusal):
    shutil.copy("call.wav", name)
    error = refusal(f"-o {name} call.wav")
    assert name in error and "--overwrite" in error
    assert main(["-o", name, "call.wav", "--overwrite"]) == 0
    assert main(["-o", name, "call.wav", "--fs", "16000"]) == 0
    assert soundfile.info(name).samplerate == 16000
    Path(name).write_bytes(b"")
    assert main(["-o", name, "call.wav"]) == 0


def test_the_mark_gives_the_software_the_model_and_the_settings(call):
    assert main(["call.wav", "-o", "a.flac", "--cutoff", "3400", "--plot"]) == 0
    with soundfile.SoundFile("a.flac") as file, Image.open("a.png") as plot:
        comments = [file.comment, plot.text["Comment"]]
    for comment in comments:
        for part in __version__, "synthetic", "model cisbwe-48k (sha1 ", "cutoff 3400", "fs 48000":
            assert part in comment
        assert "/" not in comment


def test_an_edit_of_our_output_is_the_users_even_with_our_comment(call, refusal):
    assert main(["call.wav", "-o", "a.flac"]) == 0
    with soundfile.SoundFile("a.flac") as ours, soundfile.SoundFile("b.flac", "w", 48000, 1) as cut:
        cut.comment = ours.comment
        cut.write(ours.read(9000))
    assert "--overwrite" in refusal("call.wav -o b.flac")


def test_our_output_is_safe_while_it_is_an_input(call, refusal):
    write_files(".", {"in.scp": "a call.wav\n"})
    assert main(["in.scp", "-o", "out"]) == 0
    assert "is an input" in refusal("out/wav/a.wav -o out/wav/a.wav --overwrite")
    write_files(".", {"in.scp": "a call.wav\nb out/wav/a.wav\n", "keys": "a\n"})
    assert "is an input" in refusal("in.scp -o out --key_file keys")


def test_one_master_in_the_way_stops_a_folder_before_any_work(call, refusal):
    Path("rec/phone").mkdir(parents=True)
    for name in "rec/phone/a.wav", "rec/phone/z.wav", "rec/z.wav":
        shutil.copy("call.wav", name)
    assert "rec/z.wav" in refusal("rec/phone -o rec")


def test_a_folder_in_an_outputs_place_is_never_replaced(call, refusal):
    Path("out/call.wav").mkdir(parents=True)
    assert "not a file" in refusal("call.wav -o out --overwrite")


def test_a_plot_replaces_only_a_plot_of_ours(call, refusal):
    Image.new("L", (4, 4)).save("a.png")
    assert "a.png" in refusal("call.wav -o a.wav --plot")
    Path("a.png").unlink()
    for _ in range(2):
        assert main(["call.wav", "-o", "a.wav", "--plot"]) == 0


@pytest.mark.parametrize("name", ["wav.scp", "text", "text.en", "segments", "utt2spk"])
def test_a_users_tables_are_kept(name, call, refusal):
    write_files("d1", {"wav.scp": "a call.wav\n", "text": "a one\n", "text.en": "a one\n"})
    write_files("d2", {name: "b mine\n", "text.bak": "b mine\n"})
    assert f"d2/{name}" in refusal("d1 -o d2")
    assert main(["d1", "-o", "d2", "--overwrite"]) == 0
    tables = {path.name for path in Path("d2").glob("[!.]*") if path.is_file()}
    assert tables == {"wav.scp", "text", "text.en", "text.bak"}


def test_our_tables_are_replaced_or_removed_until_the_user_edits_one(call, refusal):
    write_files("d1", {"wav.scp": "a call.wav\n", "text": "a one\n", "text.en": "a one\n"})
    assert main(["d1", "-o", "d2"]) == 0
    Path("d1/text.en").unlink()
    write_files("d1", {"text": "a two\n"})
    assert main(["d1", "-o", "d2"]) == 0
    assert Path("d2/text").read_text() == "a two\n"
    assert not Path("d2/text.en").exists()

    write_files("d2", {"text": "a corrected\n"})
    assert "d2/text" in refusal("d1 -o d2")
    assert main(["d1/wav.scp", "-o", "d2"]) == 0
    assert Path("d2/text").read_text() == "a corrected\n"


def test_an_export_replaces_only_an_export_of_ours(call, refusal):
    import onnx

    Path("m.onnx").write_text("mine")
    assert "--overwrite" in refusal("-o m.onnx", export.main)
    assert export.main(["-o", "m.onnx", "--overwrite"]) == 0
    assert "synthetic" in onnx.load("m.onnx").doc_string
    # This gets past the check of the output, and fails only later.
    assert "model's own rate" in refusal("-o m.onnx --input_fs 96000", export.main)
    assert main(["call.wav", "-o", "a.wav", "--model", "m.onnx"]) == 0
