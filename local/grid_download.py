"""Fetching one speaker of GRID from the corpus's record on Zenodo."""

from collections import defaultdict
from pathlib import Path, PurePosixPath

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.download import download, unpack_files, zipped_files
from espnet_cisbwe.io.files import find_files
from espnet_cisbwe.io.video import VIDEO_SUFFIXES
from espnet_cisbwe.recipe.corpus import warn

URL = "https://zenodo.org/records/3625687/files"
# The corpus has 34 speakers, but the video of s21 is missing from it.
FILMED_SPEAKERS = {f"s{number}" for number in range(1, 35)} - {"s21"}


def fetch_speaker(root: Path, speaker: str, url: str, md5: str | None) -> None:
    """Put a speaker's videos in `root`/SPEAKER, and their alignments in `root`/alignments/SPEAKER.

    Whichever of the two is there already is left alone.

    Args:
        url: The folder on a server that holds the archives.
        md5: The digest that the archive of videos must have, if it is known.
    """
    if speaker not in FILMED_SPEAKERS:
        raise InputError(f"GRID has no video of {speaker!r}; choose s1 to s34, except s21")
    url = url.rstrip("/")
    videos = root / speaker
    if not find_files(videos, VIDEO_SUFFIXES):
        archive = download(f"{url}/{speaker}.zip", root / f"{speaker}.zip", md5)
        files = [file for file in zipped_files(archive) if file.suffix.lower() in VIDEO_SUFFIXES]
        if not files:
            raise InputError(f"{archive} holds no videos; delete it and retry")
        unpack_files(archive, files, videos)

    alignments = root / "alignments" / speaker
    if not find_files(alignments, {".align"}):
        archive = download(f"{url}/alignments.zip", root / "alignments.zip")
        clips = {path.stem for path in find_files(videos, VIDEO_SUFFIXES)}
        files = alignments_of(clips, zipped_files(archive))
        if files:
            unpack_files(archive, files, alignments)
        else:
            warn(f"{archive} has no alignments of {speaker}'s clips")


def alignments_of(clips: set[str], files: list[PurePosixPath]) -> list[PurePosixPath]:
    """Pick a speaker's alignments from the archive's files, or none if it lacks them.

    The archive files many speakers' alignments under other speakers. But each speaker says other
    sentences, so the right folder is the one that has most of the clips' names.
    """
    folders = defaultdict(list)
    for file in files:
        if file.suffix == ".align" and file.stem in clips:
            folders[file.parent].append(file)
    fullest: list[PurePosixPath] = max(folders.values(), key=len, default=[])
    return fullest if len(fullest) > len(clips) / 2 else []
