"""Finding a model by name, and reading it without running any code that it holds."""

import io
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.config import Config, parse_config, read_config
from espnet_cisbwe.io.hub import hub_advice, hub_id
from espnet_cisbwe.io.migrations import FORMAT_VERSION, migrate

if TYPE_CHECKING:
    from torch import Tensor, nn

BUNDLED = Path(__file__).parents[1] / "pretrained"
DEFAULT_MODEL = "cisbwe-48k"
_LARGEST_MEMBER = 4 << 30


@dataclass
class ModelFiles:
    """A model's config, and where its weights are.

    Attributes:
        config: The training config, migrated to the current format.
        weights: A checkpoint, a safetensors file or a packed archive.
        graph: The same model exported to ONNX, if there is one.
    """

    config: Config
    weights: Path | None
    graph: Path | None = None

    def __post_init__(self) -> None:
        self.config = migrate(self.config, self.weights or self.graph)

    def require_task(self, task: str) -> None:
        if self.config["task"] != task:
            raise InputError(f"{self.weights} is a model for {self.config['task']}, not for {task}")

    def require_weights(self) -> Path:
        if self.weights is None:
            raise InputError(f"{self.graph} is an exported model; this needs the one it came from")
        return self.weights

    def state_dict(self, prefix: str = "") -> "dict[str, Tensor]":
        """The tensors whose names begin with `prefix`, without it."""
        weights = self.require_weights()
        packed = weights.suffix.lower() == ".zip"
        state = read_tensors(weights, archive_member(weights, "model.pth") if packed else None)
        state = state.get("model", state)  # The trainer's checkpoint.pth holds more.
        return {k.removeprefix(prefix): v for k, v in state.items() if k.startswith(prefix)}

    def load_into(self, module: "nn.Module", prefix: str = "") -> None:
        load_strictly(module, self.state_dict(prefix), self.weights)


def read_tensors(path: Path, content: bytes | None = None) -> dict:
    """A safetensors file, or a torch file of plain data, from `content` if it is given."""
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
    """Load every tensor, or name the first that is missing, extra or misshapen."""
    wanted, found = (
        {name: tuple(tensor.shape) for name, tensor in tensors.items()}
        for tensors in (module.state_dict(), state)
    )
    if wrong := [name for name in {**wanted, **found} if wanted.get(name) != found.get(name)]:
        raise InputError(
            f"{source} belongs to another model: {len(wrong)} tensors differ; {wrong[0]} is "
            f"{found.get(wrong[0], 'absent')} there and {wanted.get(wrong[0], 'absent')} here"
        )
    module.load_state_dict(state)


def archive_member(archive: Path, name: str) -> bytes:
    """Read into memory: nothing is unpacked, so no name in an archive can do harm."""
    try:
        with zipfile.ZipFile(archive) as file:
            if file.getinfo(name).file_size > _LARGEST_MEMBER:
                raise InputError(f"{name} in {archive} is over the limit of 4 GiB")
            return file.read(name)
    except (zipfile.BadZipFile, KeyError) as error:
        raise InputError(f"{archive} is damaged or incomplete: {error}") from None


def best_checkpoint(folder: Path, config: Config) -> Path:
    """The experiment's best weights by its first criterion."""
    phase, metric, _ = config["best_model_criterion"][0]
    return folder / f"{phase}.{metric}.best.pth"


def _from_folder(folder: Path) -> ModelFiles:
    if not (folder / "config.yaml").exists():
        if len(archives := list(folder.glob("*.zip"))) == 1:
            return find_model(archives[0])
        raise InputError(f"{folder} holds no model: it has no config.yaml")
    config = read_config(folder / "config.yaml")
    candidates = [folder / "model.safetensors", folder / "model.pth"]
    if "best_model_criterion" in config:
        candidates.append(best_checkpoint(folder, config))
    weights = next((path for path in candidates if path.exists()), None)
    if weights is None:
        raise InputError(f"{folder} holds no weights yet; train it for at least one epoch")
    # An export in an experiment folder may be older than the checkpoint.
    graph = folder / "model.onnx"
    return ModelFiles(config, weights, graph if folder.parent == BUNDLED else None)


def _from_hub(repository: str) -> ModelFiles:
    from huggingface_hub import snapshot_download

    wanted = ["config.yaml", "model.safetensors", "model.pth", "*.zip"]
    try:
        folder = snapshot_download(repository, allow_patterns=wanted)
    except Exception as error:  # The type depends on the HTTP client of the hub's release.
        raise InputError(
            f"{repository} is no file or folder, and Hugging Face did not supply it "
            f"({type(error).__name__})"
        ) from None
    return _from_folder(Path(folder))


def find_model(name: str | Path | None = None, config: Path | None = None) -> ModelFiles:
    """Resolve a bundled name, a folder, a packed archive, a checkpoint or a hub id.

    Args:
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
        return _from_folder(path)
    if not path.exists():
        raise InputError(
            f"the model {name} does not exist{hub_advice(name)}; bundled: {', '.join(bundled)}"
        )
    if path.suffix.lower() == ".zip":
        text = archive_member(path, "config.yaml").decode(errors="replace")
        return ModelFiles(parse_config(text, path), path)
    if path.suffix.lower() == ".onnx":
        return ModelFiles({"task": "bwe", "format_version": FORMAT_VERSION}, None, path)
    return ModelFiles(read_config(config or path.parent / "config.yaml"), path)
