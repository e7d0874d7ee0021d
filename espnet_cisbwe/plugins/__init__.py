"""What stock ESPnet tasks get from this package, once `register` has been called."""

import importlib.abc
import importlib.machinery
import sys
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any


def _add_frontend(module: ModuleType) -> None:
    from espnet_cisbwe.plugins.frontend import ExtendingFrontend

    module.frontend_choices.classes["cisbwe"] = ExtendingFrontend


def _add_discriminators(module: ModuleType) -> None:
    from espnet_cisbwe.plugins.discriminators import DISCRIMINATORS

    module.AVAILABLE_DISCRIMINATORS.update(DISCRIMINATORS)


_REGISTRIES: dict[str, Callable[[ModuleType], None]] = {
    "espnet2.tasks.asr": _add_frontend,
    "espnet2.gan_tts.vits.vits": _add_discriminators,
    "espnet2.gan_tts.jets.jets": _add_discriminators,
}


class _AfterImport(importlib.abc.MetaPathFinder):
    """Fills each registry as its module loads. Loading them all would cost every small
    script of a recipe ten seconds."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> Any:
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name in _REGISTRIES else None
        if spec and spec.origin:
            spec.loader = _FillingLoader(name, spec.origin)
        return spec


class _FillingLoader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _REGISTRIES[module.__name__](module)


def register() -> None:
    """Offer `frontend: cisbwe` to ESPnet's ASR task, and the chaos critics to VITS and JETS.

    Call it at the top level of a script, so that spawned workers call it too.
    """
    for name, fill in _REGISTRIES.items():
        if name in sys.modules:
            fill(sys.modules[name])
    if not any(isinstance(finder, _AfterImport) for finder in sys.meta_path):
        sys.meta_path.insert(0, _AfterImport())
