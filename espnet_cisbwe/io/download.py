"""Resumable downloads, and unpacking that stays inside its folder."""

import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path, PurePosixPath

import requests
from tqdm import tqdm

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.files import file_digest

# How long a server may stay silent before we give up.
_TIMEOUT_SECONDS = 60
_CHUNK_BYTES = 1 << 16


def download(url: str, path: Path, md5: str | None = None) -> Path:
    """Fetch `url` into `path`, unless that exists, and return `path`.

    An interrupted download goes on where it stopped. If `md5` is given, a file with another
    digest is deleted and reported.
    """
    if path.exists():
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(path.name + ".part")
    try:
        _fetch_rest(url, partial)
    except requests.RequestException as error:
        status = getattr(error.response, "status_code", type(error).__name__)
        raise InputError(f"could not download {url} ({status}); run again to resume") from None
    if md5:
        found = file_digest(partial, "md5")
        if found != md5:
            partial.unlink()
            raise InputError(f"{url} arrived with MD5 {found}, not {md5}; run again to retry")
    return partial.replace(path)


def _fetch_rest(url: str, partial: Path) -> None:
    """Append to `partial` the bytes that it still lacks."""
    have = partial.stat().st_size if partial.exists() else 0
    headers = {"Range": f"bytes={have}-", "Accept-Encoding": "identity"}
    with requests.get(url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS) as response:
        if have and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # Nothing is left to fetch.
        response.raise_for_status()
        if "text/html" in response.headers.get("Content-Type", ""):
            raise InputError(f"{url} gave a web page instead of the file")
        if response.status_code != HTTPStatus.PARTIAL_CONTENT:
            have = 0  # The server cannot resume, and is sending the whole file.
        total = have + int(response.headers.get("Content-Length", 0))
        with (
            partial.open("ab" if have else "wb") as file,
            tqdm(total=total, initial=have, unit="B", unit_scale=True, disable=None) as bar,
        ):
            for chunk in response.iter_content(_CHUNK_BYTES):
                file.write(chunk)
                bar.update(len(chunk))


def unpack(archive: Path, folder: Path) -> Path:
    """Unpack a zip or tar archive into `folder`, unless that exists, and return `folder`.

    The folder appears only when it is whole.
    """
    if folder.exists():
        return folder
    with _reading(archive), _made_whole(folder) as partial:
        if archive.suffix == ".zip":
            with zipfile.ZipFile(archive) as zipped:
                zipped.extractall(partial)
        else:
            with tarfile.open(archive) as tarred:
                tarred.extractall(partial, filter="data")
    return folder


def zipped_files(archive: Path) -> list[PurePosixPath]:
    """List a zip archive's files, except hidden ones, such as those that macOS adds."""
    with _reading(archive), zipfile.ZipFile(archive) as zipped:
        files = [_zipped_path(member) for member in zipped.infolist() if not member.is_dir()]
    return [file for file in files if not file.name.startswith(".")]


def unpack_files(archive: Path, files: Collection[PurePosixPath], folder: Path) -> None:
    """Unpack some of `zipped_files` straight into `folder`, without the folders they were in.

    The folder must be absent or empty, and is filled only when all the files are whole.
    """
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{archive} cannot be unpacked into {folder}, which holds other files")
    with _reading(archive), zipfile.ZipFile(archive) as zipped, _made_whole(folder) as partial:
        members = {_zipped_path(member): member for member in zipped.infolist()}
        for file in files:
            if (partial / file.name).exists():
                raise InputError(f"{archive} holds more than one file named {file.name}")
            with zipped.open(members[file]) as source, (partial / file.name).open("wb") as target:
                shutil.copyfileobj(source, target)


def _zipped_path(member: zipfile.ZipInfo) -> PurePosixPath:
    # Some programs for Windows write its own separator.
    return PurePosixPath(member.filename.replace("\\", "/"))


@contextmanager
def _reading(archive: Path) -> Iterator[None]:
    """Report a damaged archive as an `InputError`."""
    try:
        yield
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{archive} cannot be unpacked ({reason}); delete it and retry") from None


@contextmanager
def _made_whole(folder: Path) -> Iterator[Path]:
    """Yield a hidden folder to fill, which becomes `folder` unless there is an error."""
    partial = folder.with_name(f".{folder.name}.part")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    yield partial
    if folder.exists():
        folder.rmdir()
    partial.replace(folder)
