"""Finds a model by its name, and reads it without running any code that it may hold."""

import io
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from espnet_cisbwe.errors import InputError, import_extra
from espnet_cisbwe.io import ap_bwe
from espnet_cisbwe.io.config import Config, parse_config, read_config
from espnet_cisbwe.io.files import file_digest
from espnet_cisbwe.io.hub import hub_advice, hub_id
from espnet_cisbwe.io.migrations import FORMAT_VERSION, migrate

if TYPE_CHECKING:
    from torch import Tensor, nn

BUNDLED = Path(__file__).parents[1] / "pretrained"
DEFAULT_MODEL = "cisbwe-48k"
SMALL_VOCODER = "hiftnet_small"
# This file of an archive or a folder holds the model as an ONNX graph, which needs no torch.
GRAPH_FILE = "model.onnx"
# This file of an experiment says which parts came from its starting model.
TRANSFER_REPORT = "transfer.txt"
# This folder of an experiment or an archive holds a vocoder that was fine-tuned to the model.
OWN_VOCODER = "vocoder"
# A small archive can unpack to any size, and its members are read into memory.
_LARGEST_MEMBER_BYTES = 4 * 2**30


@dataclass
class ModelFiles:
    """A model's config, and where its weights are.

    Attributes:
        config: The training config, migrated to the current format.
        weights: A checkpoint, a safetensors file or a packed archive. It is None for a model
            that exists only as an export.
        graph: The same model exported to ONNX, or an archive that holds it, if there is one.
        member: The name of the weights inside `weights`, if that is an archive.
    """

    config: Config
    weights: Path | None
    graph: Path | None = None
    member: str = "model.pth"

    def __post_init__(self) -> None:
        self.config = migrate(self.config, self.weights or self.graph)

    def require_task(self, task: str) -> None:
        """Raise an `InputError` unless this is a model for `task`."""
        if self.config["task"] != task:
            raise InputError(f"{self.weights} is a model for {self.config['task']}, not for {task}")

    def require_weights(self) -> Path:
        """Return `weights`, or raise an `InputError` if there is only an export."""
        if self.weights is None:
            raise InputError(f"{self.graph} is an exported model; this needs the one it came from")
        return self.weights

    def state_dict(self, prefix: str = "") -> "dict[str, Tensor]":
        """Read the tensors whose names begin with `prefix`, and remove it from their names."""
        weights = self.require_weights()
        if weights.suffix.lower() == ".zip":
            state = read_tensors(weights, archive_member(weights, self.member))
        else:
            state = read_tensors(weights)
        # The trainer's checkpoint.pth keeps the weights under "model", beside its own state.
        return tensors_under(prefix, state.get("model", state))

    def load_into(self, module: "nn.Module", prefix: str = "") -> None:
        """Load the tensors under `prefix` into `module`, which they must fit exactly."""
        load_strictly(module, self.state_dict(prefix), self.weights)

    def own_vocoder(self) -> "ModelFiles | None":
        """Return the vocoder that was fine-tuned to this model, if there is one."""
        weights = self.require_weights()
        if weights.suffix.lower() != ".zip":
            folder = weights.with_name(OWN_VOCODER)
            return _from_folder(folder) if (folder / "config.yaml").exists() else None
        config = f"{OWN_VOCODER}/config.yaml"
        if not archive_has(weights, config):
            return None
        member = f"{OWN_VOCODER}/model.pth"
        return ModelFiles(_archived_config(weights, config), weights, member=member)


class _APBWEFiles(ModelFiles):
    """A generator that AP-BWE's authors released, presented as a model of ours."""

    def state_dict(self, prefix: str = "") -> "dict[str, Tensor]":
        weights = self.require_weights()
        return tensors_under(prefix, ap_bwe.translate_tensors(read_tensors(weights), weights))


def tensors_under(prefix: str, state: "dict[str, Tensor]") -> "dict[str, Tensor]":
    """Return the tensors whose names begin with `prefix`, under the rest of their names."""
    return {
        name.removeprefix(prefix): tensor
        for name, tensor in state.items()
        if name.startswith(prefix)
    }


def read_tensors(path: Path, content: bytes | None = None) -> dict:
    """Read a safetensors file, or a torch file that holds nothing but plain data.

    Args:
        path: The file.
        content: A torch file's bytes, if they are already in memory. `path` then serves only
            to name it in an error.
    """
    import safetensors.torch
    import torch

    try:
        if path.suffix == ".safetensors":
            return safetensors.torch.load_file(path)
        source = path if content is None else io.BytesIO(content)
        return dict(torch.load(source, map_location="cpu", weights_only=True))
    except Exception:  # Each way of being damaged raises a different type.
        raise InputError(f"{path} is damaged, or holds something other than weights") from None


def load_strictly(module: "nn.Module", state: "dict[str, Tensor]", source: object) -> None:
    """Load `state` into `module`, or name a tensor of `source` that is missing or does not fit."""
    wanted = {name: tuple(tensor.shape) for name, tensor in module.state_dict().items()}
    found = {name: tuple(tensor.shape) for name, tensor in state.items()}
    wrong = [name for name in wanted | found if wanted.get(name) != found.get(name)]
    if wrong:
        raise InputError(
            f"{source} belongs to another model: {len(wrong)} tensors differ; {wrong[0]} is "
            f"{found.get(wrong[0], 'absent')} there and {wanted.get(wrong[0], 'absent')} here"
        )
    module.load_state_dict(state)


def archive_has(archive: Path, name: str) -> bool:
    """Tell whether a sound zip holds a file of this name."""
    with zipfile.ZipFile(archive) as file:
        return name in file.namelist()


def archive_member(archive: Path, name: str) -> bytes:
    """Read one file of a zip into memory. Nothing is unpacked, so no name in it can do harm."""
    try:
        with zipfile.ZipFile(archive) as file:
            if file.getinfo(name).file_size > _LARGEST_MEMBER_BYTES:
                raise InputError(f"{name} in {archive} is over the limit of 4 GiB")
            return file.read(name)
    except (zipfile.BadZipFile, KeyError) as error:
        raise InputError(f"{archive} is damaged or incomplete: {error}") from None


def _archived_config(archive: Path, name: str) -> Config:
    return parse_config(archive_member(archive, name).decode(errors="replace"), archive)


def best_checkpoint(folder: Path, config: Config) -> Path:
    """Return where ESPnet keeps an experiment's best weights, by the config's first criterion."""
    phase, metric, _ = config["best_model_criterion"][0]
    return folder / f"{phase}.{metric}.best.pth"


def _from_folder(folder: Path) -> ModelFiles:
    """Find the model in an experiment, in an unpacked archive or in a folder of one archive."""
    graph = folder / GRAPH_FILE
    if not (folder / "config.yaml").exists():
        if graph.exists():
            return find_model(graph)
        archives = list(folder.glob("*.zip"))
        if len(archives) == 1:
            return find_model(archives[0])
        raise InputError(f"{folder} holds no model: it has no config.yaml")
    config = read_config(folder / "config.yaml")
    candidates = [folder / "model.safetensors", folder / "model.pth"]
    if "best_model_criterion" in config:
        candidates.append(best_checkpoint(folder, config))
    weights = next((path for path in candidates if path.exists()), None)
    if weights is None and graph.exists():
        return ModelFiles(config, None, graph)
    if weights is None:
        raise InputError(f"{folder} holds no weights yet; train it for at least one epoch")
    return ModelFiles(config, weights, graph if _is_graph_of(graph, weights) else None)


def _is_graph_of(graph: Path, weights: Path) -> bool:
    """Tell whether a graph reads these weights, or gives their digest. Any other may be stale."""
    if not graph.exists():
        return False
    content = graph.read_bytes()
    if weights.suffix == ".safetensors" and weights.name.encode() in content:
        return True
    return file_digest(weights).encode() in content


def _from_ap_bwe(path: Path) -> ModelFiles | None:
    generator = ap_bwe.find_generator(path)
    return _APBWEFiles(ap_bwe.translate_config(generator), generator) if generator else None


def _from_hub(repository: str) -> ModelFiles:
    hub = import_extra("huggingface_hub", "train")
    wanted = [
        "config.yaml",
        "model.safetensors",
        "model.pth",
        "model*.onnx",
        "*.zip",
        f"{OWN_VOCODER}/*",
    ]
    try:
        folder = hub.snapshot_download(repository, allow_patterns=wanted)
    except Exception as error:  # The type depends on the HTTP client of the hub's release.
        raise InputError(
            f"{repository} is no file or folder, and Hugging Face did not supply it "
            f"({type(error).__name__})"
        ) from None
    return _from_folder(Path(folder))


def find_model(name: str | Path | None = None, config: Path | None = None) -> ModelFiles:
    """Find a model's config and weights, downloading them if `name` is a Hugging Face id.

    Args:
        name: A bundled model's name, a folder, a packed archive, a checkpoint, an ONNX export,
            a Hugging Face id, or one of AP-BWE's released generators. None and `bundled` both
            mean the default model.
        config: A checkpoint's training config, if it is not the config.yaml beside it.
    """
    bundled = sorted(path.parent.name for path in BUNDLED.glob("*/config.yaml"))
    if name is None or str(name) == "bundled":
        name = DEFAULT_MODEL
    repository = hub_id(name)
    if repository:
        return _from_hub(repository)
    path = BUNDLED / name if str(name) in bundled else Path(name)
    if path.is_dir():
        return _from_ap_bwe(path) or _from_folder(path)
    if not path.exists():
        raise InputError(
            f"the model {name} does not exist{hub_advice(name)}; bundled: {', '.join(bundled)}"
        )
    if path.suffix.lower() == ".zip":
        packed_config = _archived_config(path, "config.yaml")
        return ModelFiles(packed_config, path, path if archive_has(path, GRAPH_FILE) else None)
    if path.suffix.lower() == ".onnx":
        return ModelFiles({"task": "bwe", "format_version": FORMAT_VERSION}, None, path)
    if config:
        return ModelFiles(read_config(config), path)
    return _from_ap_bwe(path) or ModelFiles(read_config(path.parent / "config.yaml"), path)
