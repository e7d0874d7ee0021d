"""Run at start-up by every Python that descends from cisbwe-python."""

import importlib.machinery
import importlib.util
import sys
from pathlib import Path

# A descendant may belong to another environment, which lacks this package.
if importlib.util.find_spec("espnet_cisbwe"):
    from espnet_cisbwe.plugins import register

    register()

# This file hides any other sitecustomize, which must still run.
_others = [entry for entry in sys.path if Path(entry) != Path(__file__).parent]
if (_spec := importlib.machinery.PathFinder.find_spec("sitecustomize", _others)) and _spec.loader:
    _spec.loader.exec_module(importlib.util.module_from_spec(_spec))
