"""Folders that are run again, their reports, and their tags."""

import csv
import io
import os
import shutil
import struct
import threading
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
from PIL import Image

from espnet_cisbwe.bin.infer import main
from espnet_cisbwe.command import extension_batch
from espnet_cisbwe.io.audio import open_audio
from espnet_cisbwe.io.marks import is_our_output
from espnet_cisbwe.threads import available_threads
from support import files_in, only_error

TAGS = {"title": "Año 1 日本", "artist": "Side A", "date": "1987", "comment": "Tape 12"}


@pytest.fixture
def archive(call):
    Path("in").mkdir()
    for number, name in enumerate("abc"):
        soundfile.write(f"in/{name}.wav", call[1000 * number :][:4000], 8000)


def written_by(words, status=0):
    """Run the command, and name the files of `out` that it wrote."""

    def identities():
        return {(path.name, path.stat().st_ino, path.stat().st_mtime_ns) for path in files()}

    def files():
        return Path("out").rglob("*.*")

    before = identities()
    assert main(words.split()) == status
    return " ".join(sorted(name for name, *_ in identities() - before))


def read_report(path="r.csv"):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_only_what_is_missing_or_stale_is_made_again(archive, call, capsys):
    assert written_by("in -o out") == "a.wav b.wav c.wav"
    assert "the inputs' bands ended " in capsys.readouterr().out
    assert written_by("in -o out") == ""
    assert capsys.readouterr().out == "3 of 3 files in out were already up to date\n"

    Path("out/a.wav").unlink()
    before = Path("in/b.wav").stat()
    soundfile.write("in/b.wav", call[-4000:], 8000)
    os.utime("in/b.wav", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert written_by("in -o out") == "a.wav b.wav"
    shutil.copytree("in", "moved", copy_function=shutil.copy)
    assert written_by("moved -o out") == ""

    Path("out/c.wav").write_bytes(Path("out/c.wav").read_bytes()[:-100])
    assert written_by("in -o out", status=1) == ""


def test_other_settings_make_an_output_stale(archive):
    words = "in/a.wav -o out/a.wav"
    for option in "", " --denoise", " --subtype PCM_16", " --fs 16000":
        words += option
        assert written_by(words) == "a.wav"
    assert written_by(f"{words} --overwrite") == "a.wav"
    assert written_by(f"{words} --plot") == "a.png a.wav"
    assert written_by(f"{words} --plot") == ""


def test_a_headerless_input_whose_suffix_was_corrected_is_made_again(call):
    soundfile.write("a.ul", call[:1000], 8000, "ALAW", format="RAW")
    assert written_by("a.ul -o out") == "a.wav"
    Path("a.ul").rename("a.al")
    assert written_by("a.al -o out") == "a.wav"


def test_a_table_lists_skipped_files_but_its_commands_always_run(archive):
    Path("wav.scp").write_text("a in/a.wav\nb cat in/b.wav |\n")
    assert main(["wav.scp", "-o", "out"]) == 0
    assert written_by("wav.scp -o out") == ".cisbwe.json b.wav wav.scp"
    assert len(Path("out/wav.scp").read_text().splitlines()) == 2


def test_the_report_has_a_row_for_each_file_in_every_run(call, speech, capsys):
    shutil.copy("call.wav", "=1+1;é,.wav")
    soundfile.write("wide.wav", speech[:16000], 16000)
    Path("bad.wav").write_text("junk")
    words = [
        "=1+1;é,.wav",
        "wide.wav",
        "bad.wav",
        "-o",
        "out",
        "--report",
        "r.csv",
        "--fs",
        "16000",
    ]
    assert main(words) == 1
    narrow, wide, bad = read_report()
    assert (narrow["input"], narrow["result"]) == ("'=1+1;é,.wav", "extended")
    assert 3500 < int(narrow["band_hz"]) <= 4000 and Path(narrow["output"]).is_file()
    assert (wide["result"], wide["band_hz"]) == ("not extended", "full")
    assert bad["result"] == "failed" and "bad.wav" in bad["error"]

    assert main(words) == 1
    assert read_report() == [*(row | {"result": "up to date"} for row in (narrow, wide)), bad]
    with Path("r.csv").open("a") as file:
        file.write("my own note\n")
    capsys.readouterr()
    assert main(words) == 1
    assert "r.csv would be lost" in only_error(capsys.readouterr().err)


def test_an_interrupted_run_is_reported_and_goes_on(archive, monkeypatch):
    def interrupt_at_b(path, *arguments):
        if path.stem != "a":
            raise KeyboardInterrupt
        return write_blocks(path, *arguments)

    write_blocks = extension_batch.write_blocks
    with monkeypatch.context() as patch:
        patch.setattr(extension_batch, "write_blocks", interrupt_at_b)
        assert written_by("in -o out --report r.csv", status=130) == "a.wav"
    assert [row["result"] for row in read_report()] == ["extended", "not reached", "not reached"]
    assert written_by("in -o out") == "b.wav c.wav"


def test_jobs_run_side_by_side_and_change_nothing(archive, monkeypatch):
    assert main(["in", "-o", "alone", "--jobs", "1"]) == 0
    all_three = threading.Barrier(3, timeout=60)
    write_blocks = extension_batch.write_blocks

    def write_together(*arguments):
        all_three.wait()
        return write_blocks(*arguments)

    monkeypatch.setattr(extension_batch, "write_blocks", write_together)
    assert main(["in", "-o", "out", "--jobs", "3"]) == 0
    for name in files_in(Path("alone")):
        assert Path("out", name).read_bytes() == Path("alone", name).read_bytes()


@pytest.mark.parametrize("value", ["0", "4,2", "auto"])
def test_any_omp_num_threads_gives_some_threads(value, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    assert available_threads() >= 1


def write_tagged(name, codec, wave, tags, cover=None):
    with av.open(name, "w") as container:
        container.metadata.update(tags)
        stream = container.add_stream(codec, 8000, layout="mono")
        if cover:
            picture = container.add_stream("png", width=256, height=256, pix_fmt="rgb24")
            picture.disposition = av.stream.Disposition.attached_pic.value
            packet = av.Packet(cover)
            packet.stream = picture
            container.mux(packet)
        frame = av.AudioFrame.from_ndarray(wave[None], "flt", "mono")
        frame.sample_rate = 8000
        frame.pts = 0
        container.mux([*stream.encode(frame), *stream.encode()])


def read_tags(name):
    with av.open(name) as container:
        tags = container.streams.audio[0].metadata | container.metadata
    return {name.lower(): text for name, text in tags.items()}


@pytest.mark.parametrize("output", ["o.wav", "o.flac", "o.ogg", "o.opus", "o.mp3", "o.m4a"])
def test_tags_survive_and_leave_the_sound_as_it_is(output, call, capsys):
    noise = np.random.default_rng(0).integers(0, 256, (256, 256, 3), np.uint8)
    Image.fromarray(noise).save(cover := io.BytesIO(), "png")
    write_tagged("tagged.flac", "flac", call[:4001], TAGS | {"SHELF": "B4"}, cover.getvalue())
    write_tagged("bare.flac", "flac", call[:4001], {})
    assert main(["bare.flac", "-o", f"bare_{output}"]) == 0
    assert main(["tagged.flac", "-o", output]) == 0
    tags = read_tags(output)
    mark, comment = tags["comment"].split("\n")
    assert "synthetic" in mark and is_our_output(Path(output))
    assert {name: tags[name] for name in TAGS} | {"comment": comment} == TAGS
    sounds = [open_audio(Path(name)).mono() for name in (output, f"bare_{output}")]
    np.testing.assert_array_equal(*sounds, strict=True)

    losses = {"o.wav": "SHELF, the cover", "o.ogg": "the cover", "o.opus": "the cover"}
    lost = (losses | {"o.m4a": "SHELF"}).get(output, "")
    warning = f"warning: {output} has no place for the tags: {lost}\n" if lost else ""
    assert capsys.readouterr().err == warning
    assert "cover" in lost or cover.getvalue() in Path(output).read_bytes()
    assert not [name for name in files_in(Path()) if name.startswith(".")]


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp3", "libmp3lame"), ("a.m4a", "aac"), ("a.ogg", "libopus")]
)
def test_tags_are_read_from_other_formats_and_an_earlier_mark_is_quoted(name, codec, call):
    write_tagged(name, codec, call[:4000], TAGS)
    assert main([name, "-o", "b.flac", "--fs", "16000"]) == 0
    assert main(["b.flac", "-o", "c.wav"]) == 0
    tags = read_tags("c.wav")
    newer, older, comment = tags["comment"].split("\n")
    assert "fs 48000" in newer and "fs 16000" in older and "crc32" not in older
    assert (tags["title"], comment) == (TAGS["title"], TAGS["comment"])


def test_a_broadcast_wav_keeps_its_time_of_day_and_its_windows_text(call, capsys):
    broadcast = b"Interview".ljust(338, b"\0") + struct.pack("<Q", 3600 * 8000) + bytes(256)
    info = b"INFOINAM\x04\0\0\0A\xf1o\0ISBJ\x04\0\0\0sea\0"
    content = Path("call.wav").read_bytes()[8:]
    for name, chunk in (b"bext", broadcast), (b"LIST", info):
        content += name + struct.pack("<I", len(chunk)) + chunk
    Path("call.wav").write_bytes(b"RIFF" + struct.pack("<I", len(content)) + content)
    assert main(["call.wav", "-o", "a.wav"]) == 0
    tags = read_tags("a.wav")
    assert (tags["title"], tags["isbj"]) == ("Año", "sea")
    assert int(tags["time_reference"]) == 3600 * 48000
    assert capsys.readouterr().err == ""
