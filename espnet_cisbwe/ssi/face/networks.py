"""The three small networks of MTCNN (Zhang and others, 2016), which detects faces.

The weights are those of the `mtcnn` package. Its own code needs TensorFlow, so we run them in
torch, and never import it.
"""

import functools
import importlib.metadata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from espnet_cisbwe.errors import InputError, import_extra, missing_extra
from espnet_cisbwe.io.files import file_digest


@dataclass(frozen=True)
class _Design:
    """What a file of weights does not say about its network.

    Attributes:
        sha256: The file's digest in mtcnn 1.0.0. It is a pickle, so we open no other.
        pools: For each convolution, the size of the max pooling after it, or 0 for none.
        is_dense: Whether a fully connected layer follows the convolutions.
    """

    sha256: str
    pools: tuple[int, ...]
    is_dense: bool


_DESIGNS = {
    "pnet": _Design(
        "ea6b0c3e685ebee3165326ad6484acc95f2ef78f1c94fbf40a55704fa989f7b5", (2, 0, 0), False
    ),
    "rnet": _Design(
        "cb00e6460f3c98b0bfafaba3c0a0ded4bdf6e62cee7174d969e8670d7e757fee", (3, 3, 0), True
    ),
    "onet": _Design(
        "94f6ea2f4cf985275ee958cdd762d17b6009348a4fb9d8c6be39ba73ffd22ca3", (3, 3, 2, 0), True
    ),
}
# The networks were trained on pixels that were shifted and scaled by these.
_PIXEL_MEAN = 127.5
_PIXEL_SCALE = 128


class Network:
    """One stage of the detector, for grey pictures.

    Args:
        name: `pnet`, which scans a picture with a window of 12 pixels; `rnet`, which judges
            patches of 24 pixels; or `onet`, which judges patches of 48 and finds their landmarks.
    """

    def __init__(self, name: str) -> None:
        self._design = _DESIGNS[name]
        weights = _read_weights(name)
        # Each layer has a kernel, a bias and the slopes of its PReLU. Each head has no slopes.
        self._convolutions = [
            (_torch_kernel(next(weights)), next(weights), next(weights).flatten())
            for _ in self._design.pools
        ]
        self._dense = [next(weights) for _ in range(3)] if self._design.is_dense else []
        heads = list(weights)
        self._heads = [
            (matrix.squeeze(), bias) for matrix, bias in zip(heads[::2], heads[1::2], strict=True)
        ]

    @torch.inference_mode()
    def __call__(self, pictures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Run the network on uint8 (batch, height, width).

        Returns:
            The probability of a face, (batch,), and the positions that the network predicts, as
            shares of the patch. From `onet` these are five landmarks, (batch, 10), with all x
            before all y. From the others they are corrections to the left, top, right and
            bottom, (batch, 4). `pnet` adds axes for the window's row and column after the batch.
        """
        grey = (torch.tensor(pictures).float() - _PIXEL_MEAN) / _PIXEL_SCALE
        # With the colours last in memory, torch pools several times faster.
        hidden = torch.stack([grey] * 3, dim=3).permute(0, 3, 1, 2)
        for (kernel, bias, slopes), pool in zip(
            self._convolutions, self._design.pools, strict=True
        ):
            hidden = nn.functional.prelu(nn.functional.conv2d(hidden, kernel, bias), slopes)
            if pool:
                hidden = nn.functional.max_pool2d(hidden, pool, stride=2, ceil_mode=True)
        hidden = hidden.permute(0, 2, 3, 1)
        if self._dense:
            matrix, bias, slopes = self._dense
            column_by_column = hidden.transpose(1, 2).flatten(1)
            hidden = nn.functional.prelu(column_by_column @ matrix + bias, slopes)
        positions, logits = [hidden @ matrix + bias for matrix, bias in self._heads[-2:]]
        return logits.softmax(-1)[..., 1].numpy(), positions.numpy()


@functools.cache
def network(name: str) -> Network:
    """Return one of the three networks, which is loaded only once."""
    return Network(name)


def _read_weights(name: str) -> Iterator[Tensor]:
    """Return a network's tensors in the order of its layers."""
    try:
        package = importlib.metadata.distribution("mtcnn")
    except importlib.metadata.PackageNotFoundError:
        raise missing_extra("mtcnn", "video") from None
    path = Path(str(package.locate_file(f"mtcnn/assets/weights/{name}.lz4")))
    if not path.is_file() or file_digest(path, "sha256") != _DESIGNS[name].sha256:
        raise InputError(f"{path} is not the file of mtcnn 1.0.0; install that version again")
    arrays = import_extra("joblib", "video").load(path)
    return (torch.tensor(array) for array in arrays)


def _torch_kernel(kernel: Tensor) -> Tensor:
    """Reorder (height, width, inputs, outputs) to (outputs, inputs, height, width)."""
    return kernel.permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)
