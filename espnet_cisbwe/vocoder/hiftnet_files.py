"""The authors' HiFTNet checkpoints: a zip, a folder or one g_* file, with config.json."""

import json
import zipfile
from pathlib import Path, PurePosixPath
from typing import TypeVar

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.config import Config
from espnet_cisbwe.io.files import read_json
from espnet_cisbwe.io.model_files import archive_member, read_tensors
from espnet_cisbwe.vocoder.mel import Mel

REPOSITORY, DEFAULT_FILE = "yl4579/HiFTNet", "LJSpeech/cp_hifigan.zip"
_MEL_KEYS = ("sampling_rate", "n_fft", "hop_size", "num_mels", "fmin", "fmax")
_AnyPath = TypeVar("_AnyPath", Path, PurePosixPath)


class HiFTNetFiles:
    """Finds the newest generator, and checks its config against `mel`. Needs no torch."""

    def __init__(self, file: str | None, mel: Mel) -> None:
        path = Path(file) if file else _download()
        if not path.exists():
            raise InputError(f"the vocoder {path} does not exist")
        self._member: PurePosixPath | None = None
        if path.suffix.lower() == ".zip":
            self.path, self.config = path, self._read_zip(path)
        else:
            self.path = _newest(list(path.rglob("g_*")), path) if path.is_dir() else path
            self.config = read_json(self.path.with_name("config.json"))
        try:
            expected = Mel(*(self.config[key] for key in _MEL_KEYS))
            fits = expected == mel and self.config["win_size"] == mel.n_fft
        except (KeyError, TypeError) as error:
            raise InputError(f"the config.json of {path} is not HiFTNet's ({error!r})") from None
        if not fits:
            raise InputError(
                f"{path} expects {expected}, window {self.config['win_size']}, but the model "
                f"gives {mel}; pass a matching --vocoder_file"
            )

    def _read_zip(self, path: Path) -> Config:
        try:
            with zipfile.ZipFile(path) as archive:
                names = [PurePosixPath(name) for name in archive.namelist()]
            self._member = _newest([name for name in names if name.match("g_*")], path)
            return json.loads(archive_member(path, str(self._member.with_name("config.json"))))
        except (zipfile.BadZipFile, json.JSONDecodeError) as error:
            raise InputError(f"{path} is damaged: {error}") from None

    def state_dict(self) -> dict:
        content = archive_member(self.path, str(self._member)) if self._member else None
        stored = read_tensors(self.path, content)
        if "generator" not in stored:
            raise InputError(f"{self.path} is not a HiFTNet generator")
        return stored["generator"]


def _newest(candidates: list[_AnyPath], where: Path) -> _AnyPath:
    if not candidates:
        raise InputError(f"{where} holds no HiFTNet generator, a file named g_*")
    return max(candidates, key=lambda path: path.name)


def _download() -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(REPOSITORY, DEFAULT_FILE))
    except Exception as error:  # The type depends on the HTTP client of the hub's release.
        raise InputError(
            f"could not download {DEFAULT_FILE} from huggingface.co/{REPOSITORY} "
            f"({type(error).__name__}); pass --vocoder_file, or --vocoder griffin_lim"
        ) from None
