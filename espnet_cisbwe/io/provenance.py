"""What the mark of an output says about how it was made."""

from collections.abc import Mapping
from pathlib import Path

from espnet_cisbwe.io.files import file_digest
from espnet_cisbwe.io.marks import make_mark
from espnet_cisbwe.io.model_files import ModelFiles

SYNTHETIC_BAND = "what lies outside the input's own band is synthetic"
ADDS_A_BAND = "this model adds a synthetic upper band to speech"
SYNTHETIC_SPEECH = "this speech is synthetic, made from EMG or lip video"
VOCODED_SPEECH = "this speech is synthetic, made by a vocoder from a recording's mels"
# As in git, this many digits of a hash are enough to tell two files apart.
DIGEST_DIGITS = 12


def output_mark(statement: str, model: ModelFiles, settings: Mapping[str, object]) -> str:
    """Compose the mark of a model's outputs. They may be shared, so it holds no file's path."""
    return make_mark(statement, {"model": describe_model(model), **settings})


def describe_model(model: ModelFiles) -> str:
    """Return a model's name and the digest of its weights, which takes reading them all."""
    file = model.graph if model.weights is None else model.weights
    assert file is not None
    digest = file_digest(file)[:DIGEST_DIGITS]
    return f"{_model_name(file)} (sha1 {digest})"


def _model_name(file: Path) -> str:
    """An archive or an export has a name of its own. Other weights take their folder's."""
    if file.suffix.lower() in (".zip", ".onnx"):
        return file.name
    return file.absolute().parent.name
