"""Registers our classes at the start of cisbwe-python, and of every Python that it starts."""

import importlib.machinery
import importlib.util
import sys
from pathlib import Path

# A descendant may belong to another environment, which lacks this package.
if importlib.util.find_spec("espnet_cisbwe"):
    from espnet_cisbwe.plugins import register

    register()

# This file hides any other sitecustomize, which must still run.
_other_folders = [entry for entry in sys.path if Path(entry) != Path(__file__).parent]
_hidden = importlib.machinery.PathFinder.find_spec("sitecustomize", _other_folders)
if _hidden and _hidden.loader:
    _hidden.loader.exec_module(importlib.util.module_from_spec(_hidden))
