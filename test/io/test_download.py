import hashlib
import io
import shutil
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import grid
import mls
import vctk
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.download import download, unpack
from espnet_cisbwe.io.kaldi import read_data_dir
from espnet_cisbwe.ssi.takes import read_takes
from support import SPEECH

CONTENT = bytes(range(256)) * 2000


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        start = int(self.headers["Range"][6:-1]) if server.ranges else 0
        server.starts.append(start)
        content = server.files.get(self.path, server.content)
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", len(content) - start)
        self.send_header("Content-Type", server.kind)
        self.end_headers()
        self.wfile.write(content[start : server.breaks_at])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        vars(server).update(content=CONTENT, starts=[], ranges=True, breaks_at=None, kind="x/y")
        server.files = {}
        server.url = f"http://127.0.0.1:{server.server_port}/file"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("ranges", [True, False])
def test_a_broken_download_resumes(server, ranges, tmp_path):
    server.breaks_at, server.ranges = 200_000, ranges
    with pytest.raises(InputError, match="run again"):
        download(server.url, tmp_path / "f")
    assert not (tmp_path / "f").exists()
    server.breaks_at = None
    assert (
        download(server.url, tmp_path / "f", hashlib.md5(CONTENT).hexdigest()).read_bytes()
        == CONTENT
    )
    assert (server.starts[1] > 100_000) == ranges


@pytest.mark.parametrize(("kind", "cause"), [("x/y", "MD5"), ("text/html", "web page")])
def test_the_wrong_file_is_not_kept(server, kind, cause, tmp_path):
    server.kind = kind
    with pytest.raises(InputError, match=cause):
        download(server.url, tmp_path / "f", "0" * 32)
    assert not list(tmp_path.iterdir())


def test_archives_stay_in_their_folder(tmp_path):
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        archive.addfile(tarfile.TarInfo("../escaped"), io.BytesIO())
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("../escaped", "")
    with pytest.raises(InputError, match="outside"):
        unpack(tmp_path / "a.tar", tmp_path / "tar")
    unpack(tmp_path / "a.zip", tmp_path / "zip")
    assert list(tmp_path.rglob("escaped")) == [tmp_path / "zip/escaped"]


def serve_archive(server, folder, kind, files):
    for name, text in files.items():
        (folder / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "source" / name).write_bytes(text or (SPEECH / "john_01.flac").read_bytes())
    with (folder / shutil.make_archive(folder / "archive", kind, folder / "source")).open(
        "rb"
    ) as file:
        server.content = file.read()
    return ["--download", "--url", server.url, "--md5", hashlib.md5(server.content).hexdigest()]


def test_vctk_downloads(server, tmp_path, monkeypatch):
    files = {f"wav48_silence_trimmed/{s}/{s}_001_mic1.flac": None for s in ("p225", "p226", "s5")}
    monkeypatch.setenv("VCTK", str(tmp_path / "corpus"))
    words = [str(tmp_path / "data"), *serve_archive(server, tmp_path, "zip", files)]
    assert vctk.main(words) == vctk.main(words) == 0
    assert [u.id for u in read_data_dir(tmp_path / "data/test")] == ["s5_001"]
    assert len(server.starts) == 1


def test_vctk_tries_its_addresses_in_turn(server, tmp_path, capsys):
    server.files = {"/file/moved": b"an error page"}
    urls = [f"{server.url}/moved", server.url]
    assert (
        vctk.fetch(urls, tmp_path / "f", hashlib.md5(CONTENT).hexdigest()).read_bytes() == CONTENT
    )
    assert "Trying the next address" in capsys.readouterr().err


def test_mls_downloads_and_takes_a_subset(server, tmp_path, monkeypatch):
    files = {f"mls_french/train/audio/1/2/1_2_{n}.flac": None for n in range(3)}
    files["mls_french/train/transcripts.txt"] = "1_2_0\tun\n1_2_1\tété\n1_2_2\ttrois\n".encode()
    files["mls_french/train/limited_supervision/1hr/4/handles.txt"] = b"1_2_1\n"
    monkeypatch.setenv("MLS", str(tmp_path / "corpus"))
    words = [str(tmp_path / "data"), *serve_archive(server, tmp_path, "gztar", files)]
    assert mls.main([*words, "--subset", "1h"]) == 0
    assert [(u.id, u.text) for u in read_data_dir(tmp_path / "data/train")] == [("1_2_1", "été")]


CLIPS = [f"bbaf{digit}n" for digit in range(1, 7)]


def zip_of(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


@pytest.fixture
def fetch_grid(server, tmp_path, monkeypatch):
    """Serve speaker s5, whose alignments are filed under s6, and return what imports it."""
    monkeypatch.setenv("GRID", str(tmp_path / "corpus"))
    server.files["/file/s5.zip"] = zip_of({f"s5/{clip}.mpg": CONTENT for clip in CLIPS})
    server.files["/file/alignments.zip"] = zip_of(
        {f"alignments/s5/{CLIPS[0]}.align": "0 9 wrong"}
        | {f"__MACOSX/alignments/s6/._{clip}.align": "junk" for clip in CLIPS}
        | {f"alignments/s6/{clip}.align": "0 9 sil" for clip in CLIPS}
    )
    words = [str(tmp_path / "data"), "--download", "--speaker", "s5", "--url", server.url]
    return lambda *more: grid.main([*words, *more])


@pytest.mark.parametrize("inside", ["", "s5/", "s5/video/mpg_6000/", "s5\\", "../../"])
def test_grid_downloads_whatever_the_layout(fetch_grid, server, tmp_path, inside):
    server.files["/file/s5.zip"] = zip_of(
        {f"{inside}{clip}.mpg": clip for clip in CLIPS}
        | {f"__MACOSX/{inside}._{CLIPS[0]}.mpg": "junk", f"{inside}Thumbs.db": "junk"}
    )
    assert fetch_grid() == fetch_grid() == 0
    assert len(server.starts) == 2
    videos = sorted((tmp_path / "corpus/s5").iterdir())
    assert [video.read_text() for video in videos] == CLIPS
    takes = [
        take for name in ("train", "valid", "test") for take in read_takes(tmp_path / "data" / name)
    ]
    assert sorted(take.video for take in takes) == list(map(str, videos))
    alignments = (tmp_path / "corpus/alignments/s5").iterdir()
    assert [path.read_text() for path in alignments] == ["0 9 sil"] * len(CLIPS)


def test_grid_takes_no_other_speakers_alignments(fetch_grid, server, tmp_path, capsys):
    server.files["/file/alignments.zip"] = zip_of({f"s5/{CLIPS[0]}.align": "0 9 wrong"})
    assert fetch_grid() == 0
    assert "no alignments of s5's clips" in capsys.readouterr().err
    assert not (tmp_path / "corpus/alignments").exists()


def test_a_damaged_archive_leaves_no_speaker(fetch_grid, server, tmp_path, capsys):
    content = bytearray(server.files["/file/s5.zip"])
    content[len(content) // 4] ^= 0xFF
    server.files["/file/s5.zip"] = content
    assert fetch_grid() != 0
    assert "s5.zip cannot be unpacked" in capsys.readouterr().err
    assert not (tmp_path / "corpus/s5").exists()


def test_grid_keeps_the_users_files(fetch_grid, tmp_path, capsys):
    notes = tmp_path / "corpus/s5/notes.txt"
    notes.parent.mkdir(parents=True)
    notes.write_text("mine")
    assert fetch_grid() != 0
    assert "holds other files" in capsys.readouterr().err
    notes.unlink()
    assert fetch_grid() == 0


@pytest.mark.parametrize(
    ("words", "cause"), [(["--speaker", "s21"], "no video of 's21'"), (["--md5", "0"], "MD5")]
)
def test_grid_says_why_it_cannot_download(fetch_grid, capsys, words, cause):
    assert fetch_grid(*words) != 0
    assert cause in capsys.readouterr().err
