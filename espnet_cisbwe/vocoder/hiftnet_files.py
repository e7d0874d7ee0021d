"""Finds and reads the authors' HiFTNet checkpoints, without importing torch until it must."""

import json
import zipfile
from pathlib import Path, PurePosixPath
from typing import TypeVar

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.config import Config
from espnet_cisbwe.io.files import read_json
from espnet_cisbwe.io.model_files import archive_member, read_tensors
from espnet_cisbwe.vocoder.mel import Mel

REPOSITORY = "yl4579/HiFTNet"
DEFAULT_FILE = "LJSpeech/cp_hifigan.zip"
# The authors' names for the fields of `Mel`, in the same order.
_MEL_KEYS = ("sampling_rate", "n_fft", "hop_size", "num_mels", "fmin", "fmax")
_AnyPath = TypeVar("_AnyPath", Path, PurePosixPath)


class HiFTNetFiles:
    """The newest generator among the authors' files, with the config.json beside it.

    Args:
        file: A zip, a folder or one generator file, which is named `g_` and its training step.
            None downloads the authors' LJSpeech model.
        mel: The spectrograms to be vocoded. A checkpoint made for others is refused.

    Attributes:
        path: The zip or the generator file.
        config: The contents of config.json.
    """

    def __init__(self, file: str | None, mel: Mel) -> None:
        path = Path(file) if file else _download()
        if not path.exists():
            raise InputError(f"the vocoder {path} does not exist")
        # In a zip, this is the name of the generator.
        self._member: PurePosixPath | None = None
        if path.suffix.lower() == ".zip":
            self.path = path
            self.config = self._read_zip(path)
        else:
            self.path = _newest(list(path.rglob("g_*")), path) if path.is_dir() else path
            self.config = read_json(self.path.with_name("config.json"))
        self._check_mel(mel, path)

    def _check_mel(self, mel: Mel, path: Path) -> None:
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
        """Choose the newest generator in a zip, and return its config."""
        try:
            with zipfile.ZipFile(path) as archive:
                names = [PurePosixPath(name) for name in archive.namelist()]
            self._member = _newest([name for name in names if name.match("g_*")], path)
            return json.loads(archive_member(path, str(self._member.with_name("config.json"))))
        except (zipfile.BadZipFile, json.JSONDecodeError) as error:
            raise InputError(f"{path} is damaged: {error}") from None

    def state_dict(self) -> dict:
        """Read the generator's tensors, under the authors' names."""
        content = archive_member(self.path, str(self._member)) if self._member else None
        stored = read_tensors(self.path, content)
        if "generator" not in stored:
            raise InputError(f"{self.path} is not a HiFTNet generator")
        return stored["generator"]


def _newest(candidates: list[_AnyPath], where: Path) -> _AnyPath:
    if not candidates:
        raise InputError(f"{where} holds no HiFTNet generator, a file named g_*")
    # The authors pad the step with zeros, so the names sort in the order of training.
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
