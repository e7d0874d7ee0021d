"""Telling a Hugging Face id from a path that is mistyped, or typed in the wrong folder.

Both have the form `a/b`. Asking Hugging Face for a path would disclose its name, and could
fetch a stranger's model in place of the user's, so a name that looks like a path is not sent.
"""

import difflib
import re
from pathlib import Path

# A name that begins with this is an id, whatever else it looks like.
HUB_PREFIX = "hf://"

_ID = re.compile(r"\w[\w.-]*/[\w.-]+", re.ASCII)
_MODEL_FILE = re.compile(r".*\.(zip|pth|pt|ckpt|bin|onnx|safetensors|yaml|yml|json)", re.IGNORECASE)
# The folders of an ESPnet recipe, and those in which people keep models, as in `exp_old`.
_USUAL_FOLDER = re.compile(
    r"(exp|experiment|dump|data|conf|local|egs|download|model|checkpoint|ckpt|pretrained"
    r"|weight|run|out|output|result|tmp)s?\d*(_.*)?",
    re.IGNORECASE,
)
# On difflib's scale, one wrong letter in a name of three scores 0.67.
_TYPO_SIMILARITY = 0.6


def hub_id(name: str | Path) -> str | None:
    """Return the Hugging Face id that `name` stands for, or None if it should be a local path."""
    if isinstance(name, Path):
        return None
    if name.startswith(HUB_PREFIX):
        return name.removeprefix(HUB_PREFIX)
    if _ID.fullmatch(name) and not _looks_local(Path(name)):
        return name
    return None


def hub_advice(name: str | Path) -> str:
    """Return what to add to "does not exist" when the user may have meant an id after all."""
    if _ID.fullmatch(str(name)) and not _MODEL_FILE.fullmatch(str(name)):
        return f" (for a Hugging Face id, write {HUB_PREFIX}{name})"
    return ""


def _looks_local(path: Path) -> bool:
    folder = path.parent
    if folder.exists() or folder.is_symlink():
        return True
    if _MODEL_FILE.fullmatch(path.name) or _USUAL_FOLDER.fullmatch(folder.name):
        return True
    # The folder is misspelt if another of nearly the same name holds the model.
    holders = [found.parent.name.lower() for found in Path().glob(f"*/{path.name}")]
    return bool(difflib.get_close_matches(folder.name.lower(), holders, cutoff=_TYPO_SIMILARITY))
