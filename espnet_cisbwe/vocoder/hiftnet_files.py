"""Finds and reads a HiFTNet's weights, without importing torch until it must."""

import json
import zipfile
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, TypeVar

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.config import Config
from espnet_cisbwe.io.files import read_json
from espnet_cisbwe.io.migrations import FORMAT_VERSION
from espnet_cisbwe.io.model_files import (
    SMALL_VOCODER,
    ModelFiles,
    archive_member,
    find_model,
    read_tensors,
    tensors_under,
)
from espnet_cisbwe.vocoder.mel import Mel

if TYPE_CHECKING:
    from torch import Tensor

REPOSITORY = "yl4579/HiFTNet"
DEFAULT_FILE = "LJSpeech/cp_hifigan.zip"
# The authors' name for each field of `Mel`.
_MEL_KEYS = {
    "fs": "sampling_rate",
    "n_fft": "n_fft",
    "hop": "hop_size",
    "n_mels": "num_mels",
    "fmin": "fmin",
    "fmax": "fmax",
}
# These keys of the authors' config are arguments of `HiFTNetNetwork`.
_NETWORK_KEYS = (
    "upsample_rates",
    "upsample_kernel_sizes",
    "upsample_initial_channel",
    "resblock_kernel_sizes",
    "resblock_dilation_sizes",
    "gen_istft_n_fft",
    "gen_istft_hop_size",
)
# The checkpoints hold a voicing detector, which the vocoder never runs.
_UNUSED_TENSORS = ("F0_model.detector", "F0_model.bilstm_detector")
_AnyPath = TypeVar("_AnyPath", Path, PurePosixPath)


def find_vocoder(name: str | None, mel: Mel | None = None) -> ModelFiles:
    """Find a vocoder's config and weights, whether our task or HiFTNet's authors trained it.

    Args:
        name: Anything that `find_model` takes, or the authors' zip, folder or `g_*` file. None
            downloads the authors' LJSpeech model. A silent speech model stands for the vocoder
            that was fine-tuned to it.
        mel: The spectrograms to be vocoded, if they are known. A vocoder for others is refused.
    """
    path = Path(name) if name else _download()
    is_published = name != SMALL_VOCODER and _is_published(path)
    files = _PublishedFiles(path) if is_published else find_model(name)
    if files.config["task"] == "ssi":
        files = files.own_vocoder() or files
    files.require_task("vocoder")
    expected = Mel.from_config(files.config)
    if mel and mel != expected:
        raise InputError(
            f"{name or path} expects {expected}, but the model gives {mel}; "
            "pass a matching --vocoder_file"
        )
    return files


def find_chosen_vocoder(name: str, file: str | None, mel: Mel) -> ModelFiles:
    """Find the weights of the HiFTNet that `--vocoder` and `--vocoder_file` choose."""
    bundled = SMALL_VOCODER if name == SMALL_VOCODER else None
    return find_vocoder(file or bundled, mel)


def choose_vocoder(model: ModelFiles, name: str | None, file: str | None) -> tuple[str, str | None]:
    """Complete the user's choice of a vocoder and its file. With neither, it is the model's own."""
    own = None if name or file else model.own_vocoder()
    return name or "hiftnet", str(own.weights) if own else file


def translate_config(published: Config, source: object) -> Config:
    """Turn the authors' config.json into a config of the vocoder task. `source` names it."""
    try:
        mel_conf = {field: published[key] for field, key in _MEL_KEYS.items()}
        generator_conf = {key: published[key] for key in _NETWORK_KEYS}
        window = published["win_size"]
    except (KeyError, TypeError) as error:
        raise InputError(f"the config.json of {source} is not HiFTNet's ({error!r})") from None
    if window != mel_conf["n_fft"]:
        raise InputError(f"{source} expects a window of {window}, but our mels' fills the FFT")
    # The authors write null for half the sampling rate.
    mel_conf["fmax"] = mel_conf["fmax"] or mel_conf["fs"] / 2
    return {
        "task": "vocoder",
        "format_version": FORMAT_VERSION,
        "mel_conf": mel_conf,
        "generator": "hiftnet",
        "generator_conf": generator_conf,
    }


class _PublishedFiles(ModelFiles):
    """The newest generator among the authors' files, presented as a model of the vocoder task.

    Args:
        path: A zip, a folder or one generator file, which is named `g_` and its training step.
    """

    def __init__(self, path: Path) -> None:
        # In a zip, this is the name of the generator.
        self._member: PurePosixPath | None = None
        if path.suffix.lower() == ".zip":
            weights = path
            published = self._read_zip(path)
        else:
            weights = _newest(list(path.rglob("g_*")), path) if path.is_dir() else path
            published = read_json(weights.with_name("config.json"))
        super().__init__(translate_config(published, path), weights)

    def _read_zip(self, path: Path) -> Config:
        """Choose the newest generator in a zip, and return its config."""
        self._member = _newest([name for name in _zip_names(path) if name.match("g_*")], path)
        try:
            return json.loads(archive_member(path, str(self._member.with_name("config.json"))))
        except json.JSONDecodeError as error:
            raise InputError(f"{path} is damaged: {error}") from None

    def state_dict(self, prefix: str = "") -> "dict[str, Tensor]":
        weights = self.require_weights()
        content = archive_member(weights, str(self._member)) if self._member else None
        stored = read_tensors(weights, content)
        if "generator" not in stored:
            raise InputError(f"{weights} is not a HiFTNet generator")
        return tensors_under(prefix, _translate_tensors(stored["generator"]))


def _translate_tensors(stored: "dict[str, Tensor]") -> "dict[str, Tensor]":
    """Turn the authors' tensors into those of a model whose generator is `HiFTNetNetwork`."""
    state = {}
    for name, tensor in stored.items():
        if name.startswith(_UNUSED_TENSORS) or name.endswith("weight_g"):
            continue
        # Weight normalisation stores a weight as a direction, `_v`, and a length, `_g`.
        if name.endswith("weight_v"):
            name = name.removesuffix("_v")
            tensor = stored[f"{name}_g"] * tensor / tensor.norm(dim=(1, 2), keepdim=True)
        # Their 1-D convolutions are 2-D ones here, one pixel high.
        if tensor.ndim == 3:
            tensor = tensor[:, :, None]
        state[f"generator.{name}"] = tensor
    return state


def _is_published(path: Path) -> bool:
    """Tell the authors' files from ours, which come with a config.yaml."""
    if path.is_dir():
        return not (path / "config.yaml").exists() and any(path.rglob("g_*"))
    if not path.exists():
        return False
    if path.suffix.lower() == ".zip":
        return PurePosixPath("config.yaml") not in _zip_names(path)
    return path.match("g_*") or not path.with_name("config.yaml").exists()


def _zip_names(path: Path) -> list[PurePosixPath]:
    try:
        with zipfile.ZipFile(path) as archive:
            return [PurePosixPath(name) for name in archive.namelist()]
    except zipfile.BadZipFile as error:
        raise InputError(f"{path} is damaged: {error}") from None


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
            f"({type(error).__name__}); pass --vocoder_file, or --vocoder {SMALL_VOCODER}, "
            "which needs no download"
        ) from None
