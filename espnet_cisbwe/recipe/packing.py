"""Stage 8: a model in ESPnet's archive format, with nothing that ties it to this machine."""

import contextlib
import io
import tempfile
from pathlib import Path
from typing import Any, cast

import yaml

from espnet_cisbwe import __version__
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.config import Config
from espnet_cisbwe.io.files import atomic_path, read_text, write_text
from espnet_cisbwe.io.model_files import find_model
from espnet_cisbwe.recipe.stage import Record, Stage
from espnet_cisbwe.recipe.training import Train

_PATHS = ("config", "output_dir", "init_model", "noise_dir", "statistics", "lip_checkpoint")
_PATH_LISTS = ("_data_path_and_name_and_type", "_shape_file", "init_param")


def portable_config(config: Config) -> Config:
    """A training config without its paths, and without critics, whose weights stay behind."""
    emptied: Config = {key: [] for key in config if key.endswith((*_PATH_LISTS, "critics"))}
    return config | emptied | {key: None for key in _PATHS if key in config}


class Pack(Stage):
    number, title = 8, "pack"

    @property
    def folder(self) -> Path:
        return self.run.experiment

    def inputs(self) -> Any:
        return cast(Train, self.run.stages[5]).model()

    def finish(self, records: list[Record]) -> None:
        import torch
        from espnet2.main_funcs.pack_funcs import pack

        model = find_model(self.inputs())
        state = {
            k: v for k, v in model.state_dict().items() if not k.startswith("adversary.critics")
        }
        card = self._card()
        archive = self.folder / f"{self.folder.name}.zip"
        # ESPnet stores each file under the name that it is given, so those must be relative.
        with (
            atomic_path(archive) as partial,
            tempfile.TemporaryDirectory(dir=self.folder) as staging,
            contextlib.chdir(staging),
            contextlib.redirect_stdout(io.StringIO()),
        ):
            torch.save(state, "model.pth")
            write_text(Path("config.yaml"), yaml.safe_dump(portable_config(model.config)))
            write_text(Path("README.md"), card)
            pack(
                {"model_file": "model.pth"}, {"train_config": "config.yaml"}, partial, ["README.md"]
            )
        print(f"Packed: {archive}")

    def _card(self) -> str:
        try:
            self.run.result_of(7)
            results = read_text(self.folder / "RESULTS.md").replace("\n#", "\n##")
        except InputError:
            results = "# Results\n\nThis checkpoint was not scored.\n"
        task = {"bwe": "bandwidth extension", "ssi": "silent speech"}[self.run.options.task]
        recipe = "/".join(self.run.options.recipe_dir.absolute().parts[-2:])
        return (
            f"---\ntags: [espnet, audio, audio-to-audio]\n---\n# {self.folder.name}\n\n"
            f"A {task} model, trained by espnet_cisbwe {__version__} with the recipe `{recipe}` "
            f"and `{self.run.config_path.name}`. config.yaml holds every setting.\n\n"
            f"    cisbwe INPUT -o OUTPUT --model {self.folder.name}.zip\n\n#{results}"
        )
