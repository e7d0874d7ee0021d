"""Stage 8: a model in ESPnet's archive format, with nothing that ties it to this machine."""

import contextlib
import io
import tempfile
from pathlib import Path

import yaml

from espnet_cisbwe import __version__
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.config import Config
from espnet_cisbwe.io.files import atomic_path, read_text, write_text
from espnet_cisbwe.io.model_files import ModelFiles, find_model
from espnet_cisbwe.recipe.launching import Launcher
from espnet_cisbwe.recipe.scoring import Scoring
from espnet_cisbwe.recipe.stage import Stage
from espnet_cisbwe.recipe.task import RecipeTask
from espnet_cisbwe.recipe.training import Train

# The keys of every task's config that hold a path, and the endings of those that hold several.
_PATH_KEYS = ("config", "output_dir", "init_model")
_PATH_LIST_ENDINGS = ("_data_path_and_name_and_type", "_shape_file", "init_param")


def portable_config(config: Config, task: RecipeTask) -> Config:
    """Return a training config without its paths, and without the parts that only train."""
    portable = dict(config)
    for key in config:
        if key in _PATH_KEYS or key in task.path_keys:
            portable[key] = None
        elif key.endswith(_PATH_LIST_ENDINGS) or key in task.training_only_lists:
            portable[key] = []
    return portable


def write_for_inference(model: ModelFiles, task: RecipeTask, folder: Path) -> None:
    """Write a model to `folder` as model.pth and config.yaml, without what only trains."""
    import torch

    weights = {
        name: tensor
        for name, tensor in model.state_dict().items()
        if not name.startswith(task.training_only_weights)
    }
    with atomic_path(folder / "model.pth") as partial:
        torch.save(weights, partial)
    write_text(folder / "config.yaml", yaml.safe_dump(portable_config(model.config, task)))


class Pack(Stage[None]):
    """Writes the weights, their config and a model card to one archive in the experiment."""

    name = "pack"
    number = 8
    title = "pack"

    @property
    def folder(self) -> Path:
        return self.run.experiment

    @property
    def wanted(self) -> bool:
        return self.run.other_model is None

    def inputs(self) -> object:
        """Return what the archive is made from, which is the path of the chosen checkpoint."""
        return self.run.stage(Train).checkpoint()

    def config_of(self, model: ModelFiles) -> Config:
        """Return the config to pack, to which a task may add what it has learnt since training."""
        return model.config

    def add_files(self, model: ModelFiles) -> list[str]:
        """Write a task's further files into the current folder, and return their names."""
        return []

    def perform(self, launcher: Launcher) -> None:
        """Write the archive. This needs no jobs, so `launcher` is not used."""
        from espnet2.main_funcs.pack_funcs import pack

        model = find_model(self.run.stage(Train).checkpoint())
        model.config = self.config_of(model)
        card = self._model_card()
        archive = self.folder / f"{self.folder.name}.zip"
        # ESPnet stores each file under the name that it is given, so those must be relative.
        with (
            atomic_path(archive) as partial,
            tempfile.TemporaryDirectory(dir=self.folder) as staging,
            contextlib.chdir(staging),
            contextlib.redirect_stdout(io.StringIO()),
        ):
            write_for_inference(model, self.run.task, Path())
            write_text(Path("README.md"), card)
            pack(
                files={"model_file": "model.pth"},
                yaml_files={"train_config": "config.yaml"},
                outpath=partial,
                option=["README.md", *self.add_files(model)],
            )
        print(f"Packed: {archive}")

    def _model_card(self) -> str:
        name = self.folder.name
        recipe = "/".join(self.run.options.recipe_dir.absolute().parts[-2:])
        return (
            f"---\ntags: [espnet, audio, audio-to-audio]\n---\n# {name}\n\n"
            f"A {self.run.task.title} model, trained by espnet_cisbwe {__version__} with the "
            f"recipe `{recipe}` and `{self.run.config_path.name}`. "
            "config.yaml holds every setting.\n\n"
            f"    cisbwe INPUT -o OUTPUT {self.run.task.archive_option} {name}.zip\n\n"
            f"{self._results_section()}"
        )

    def _results_section(self) -> str:
        """Return RESULTS.md with its headings one level lower, if it is about these weights."""
        try:
            self.run.stage(Scoring).require_finished()
        except InputError:
            return "## Results\n\nThis checkpoint was not scored.\n"
        return "#" + read_text(self.run.evaluation / "RESULTS.md").replace("\n#", "\n##")
