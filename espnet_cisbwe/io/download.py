"""Resumable downloads, and unpacking that stays inside its folder."""

import shutil
import tarfile
import zipfile
from pathlib import Path

import requests
from tqdm import tqdm

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.files import file_digest


def download(url: str, path: Path, md5: str | None = None) -> Path:
    """Fetch `url` unless `path` exists. An interrupted download goes on where it stopped."""
    if path.exists():
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(path.name + ".part")
    try:
        _fetch_rest(url, partial)
    except requests.RequestException as error:
        status = getattr(error.response, "status_code", type(error).__name__)
        raise InputError(f"could not download {url} ({status}); run again to resume") from None
    if md5 and (found := file_digest(partial, "md5")) != md5:
        partial.unlink()
        raise InputError(f"{url} arrived with MD5 {found}, not {md5}; run again to retry")
    return partial.replace(path)


def _fetch_rest(url: str, partial: Path) -> None:
    have = partial.stat().st_size if partial.exists() else 0
    headers = {"Range": f"bytes={have}-", "Accept-Encoding": "identity"}
    with requests.get(url, headers=headers, stream=True, timeout=60) as response:
        if have and response.status_code == 416:  # Nothing is left to fetch.
            return
        response.raise_for_status()
        if "text/html" in response.headers.get("Content-Type", ""):
            raise InputError(f"{url} gave a web page instead of the file")
        have = have if response.status_code == 206 else 0
        total = have + int(response.headers.get("Content-Length", 0))
        with (
            partial.open("ab" if have else "wb") as file,
            tqdm(total=total, initial=have, unit="B", unit_scale=True, disable=None) as bar,
        ):
            for chunk in response.iter_content(1 << 16):
                bar.update(file.write(chunk))


def unpack(archive: Path, folder: Path) -> Path:
    """Make `folder` from a zip or tar archive, unless it exists. It appears only when whole."""
    if folder.exists():
        return folder
    partial = folder.with_name(f".{folder.name}.part")
    shutil.rmtree(partial, ignore_errors=True)
    try:
        if archive.suffix == ".zip":
            with zipfile.ZipFile(archive) as zipped:
                zipped.extractall(partial)
        else:
            with tarfile.open(archive) as tarred:
                tarred.extractall(partial, filter="data")
    except (zipfile.BadZipFile, tarfile.TarError, EOFError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"{archive} cannot be unpacked ({reason}); delete it and retry") from None
    return partial.replace(folder)
