"""Adds our classes to ESPnet's own tasks, once `register` has been called."""

import importlib.abc
import importlib.machinery
import sys
from collections.abc import Callable, Sequence
from types import ModuleType

# ESPnet's tasks whose `frontend` takes audio.
AUDIO_TASKS = (
    "aqa",
    "asr",
    "asr_transducer",
    "asvspoof",
    "cls",
    "diar",
    "enh_s2t",
    "gan_tok",
    "hubert",
    "lid",
    "s2st",
    "s2t",
    "s2t_ctc",
    "slu",
    "spk",
    "ssl",
    "st",
    "uasr",
)

# The functions below import late because this module loads in every process of a recipe.


def _add_frontend(module: ModuleType) -> None:
    from espnet2.tasks.abs_task import AbsTask

    from espnet_cisbwe.plugins import frontend, saving

    module.frontend_choices.classes[frontend.FRONTEND_NAME] = frontend.ExtendingFrontend
    for task in vars(module).values():
        is_task = isinstance(task, type) and issubclass(task, AbsTask)
        if is_task and task.__module__ == module.__name__:
            saving.before_training(task, frontend.resolve_frontend)
            saving.around_building(task, frontend.build_recogniser)


def _add_discriminators(module: ModuleType) -> None:
    from espnet_cisbwe.plugins.discriminators import DISCRIMINATORS

    module.AVAILABLE_DISCRIMINATORS.update(DISCRIMINATORS)


def _save_discriminators(module: ModuleType) -> None:
    from espnet_cisbwe.plugins import discriminators, saving

    saving.before_training(module.GANTTSTask, discriminators.resolve_discriminator)


# What to do to each of ESPnet's modules, once it has loaded.
_ADDITIONS: dict[str, Callable[[ModuleType], None]] = {
    **{f"espnet2.tasks.{task}": _add_frontend for task in AUDIO_TASKS},
    "espnet2.tasks.gan_tts": _save_discriminators,
    "espnet2.gan_tts.vits.vits": _add_discriminators,
    "espnet2.gan_tts.jets.jets": _add_discriminators,
    "espnet2.gan_tts.joint.joint_text2wav": _add_discriminators,
}


class _AddingFinder(importlib.abc.MetaPathFinder):
    """Hands the modules of `_ADDITIONS` to `_AddingLoader` when something imports them.

    Importing them all at once would cost every small script of a recipe ten seconds.
    """

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name not in _ADDITIONS:
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        if spec and spec.origin:
            spec.loader = _AddingLoader(name, spec.origin)
        return spec


class _AddingLoader(importlib.machinery.SourceFileLoader):
    """Loads a module as usual, and then makes our additions to it."""

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _ADDITIONS[module.__name__](module)


def register() -> None:
    """Offer `frontend: cisbwe` to ESPnet's tasks, and the chaos critics to VITS and JETS.

    It takes no arguments, and a second call does nothing. Call it at the top level of a
    script, so that spawned workers call it too.

    Example:
        import espnet_cisbwe
        from espnet2.bin.asr_inference import Speech2Text

        espnet_cisbwe.register()
        recognise = Speech2Text("exp/asr/config.yaml", "exp/asr/valid.acc.best.pth")
    """
    if any(isinstance(finder, _AddingFinder) for finder in sys.meta_path):
        return
    already_loaded = [name for name in _ADDITIONS if name in sys.modules]
    sys.meta_path.insert(0, _AddingFinder())
    for name in already_loaded:
        _ADDITIONS[name](sys.modules[name])
