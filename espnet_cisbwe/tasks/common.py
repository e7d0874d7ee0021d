"""The base of our ESPnet tasks, which reads their configs and saves them in full."""

import argparse
from abc import abstractmethod
from pathlib import Path
from typing import Any, NoReturn

from espnet2.tasks.abs_task import AbsTask, optim_classes
from espnet2.train.abs_espnet_model import AbsESPnetModel
from espnet2.train.class_choices import ClassChoices
from espnet2.train.distributed_utils import get_rank
from espnet2.utils.nested_dict_action import NestedDictAction

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.config import Config, override_section, read_config, stretched_schedules
from espnet_cisbwe.io.locks import locked_for_training
from espnet_cisbwe.io.migrations import FORMAT_VERSION, migrate
from espnet_cisbwe.io.model_files import ModelFiles, find_model
from espnet_cisbwe.layers.muon import Muon
from espnet_cisbwe.registry import Registry
from espnet_cisbwe.tasks.resolving import inherit, resumed_config_file

# ESPnet reads its choices for `optim` from this table, and has no other way to add one.
optim_classes["muon"] = Muon


def class_choices(registry: Registry, default: str | None, name: str = "") -> ClassChoices:
    """Offer a registry's classes as ESPnet's pair of options, `--name` and `--name_conf`.

    Args:
        registry: The classes to choose from.
        default: The class that is used when the config names none.
        name: The option's name. By default, it is the registry's kind.
    """
    return ClassChoices(name or registry.kind, registry.classes(), default=default)


class _SectionOverride(argparse.Action):
    """Reads `--optim_conf lr=2e-4` as a recipe's `--train_args` does."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option: Any = None) -> None:
        section = getattr(namespace, self.dest)
        setattr(namespace, self.dest, override_section(section, values, self.dest))


class _ConfigParser(argparse.ArgumentParser):
    """ESPnet's parser, except that a config may have a `base`, and that errors are one line."""

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """Parse twice: to find the config, and then with the config's values as defaults."""
        path = super().parse_known_args(args)[0].config
        if path is not None:
            config = read_config(Path(path))
            known = {action.dest for action in self._actions}
            for key in config:
                if key not in known:
                    raise InputError(f"{path}: unknown key {key}")
            self.set_defaults(**config)
        parsed, unparsed = super().parse_known_args(args, namespace)
        for action in self._actions:
            # argparse checks the choices of a value on the command line, but not in a config.
            value = getattr(parsed, action.dest, None)
            if action.choices and isinstance(value, str) and value not in action.choices:
                choices = ", ".join(map(str, action.choices))
                raise InputError(f"unknown {action.dest} {value!r}; choose from {choices}")
        return parsed, unparsed

    def use_our_overrides(self) -> None:
        """Replace ESPnet's reading of `name=value`, which takes 2e-4 for text, with ours."""
        for action in list(self._actions):
            if isinstance(action, NestedDictAction):
                self.add_argument(
                    *action.option_strings,
                    action=_SectionOverride,
                    default=action.default,
                    help=action.help,
                )

    def error(self, message: str) -> NoReturn:
        raise InputError(message)


class Task(AbsTask):
    """The base of our ESPnet tasks.

    Attributes:
        name: The value of `task` in a saved config.
        network_parts: The choices whose arguments a model takes from its `--init_model`.
        starting_files: The options that name files which are read only to begin a training.
    """

    name: str
    network_parts: tuple[str, ...]
    starting_files: tuple[str, ...] = ("init_model",)

    @classmethod
    def get_parser(cls) -> argparse.ArgumentParser:
        """Return the parser of ESPnet's training options and the task's own."""
        parser = _ConfigParser(
            parents=[super().get_parser()],
            add_help=False,
            allow_abbrev=False,
            conflict_handler="resolve",
            fromfile_prefix_chars="@",
            formatter_class=argparse.ArgumentDefaultsHelpFormatter,
        )
        # These two are options only so that ESPnet saves them in config.yaml, for inference.
        parser.add_argument("--task", choices=[cls.name], default=cls.name)
        parser.add_argument("--format_version", type=int, default=FORMAT_VERSION)
        for choices in cls.class_choices_list:
            choices.add_arguments(parser)
        parser.set_defaults(num_att_plot=0, use_matplotlib=False, keep_nbest_models=1)
        parser.use_our_overrides()
        return parser

    @classmethod
    def main_worker(cls, args: argparse.Namespace) -> None:
        """Run one process of a training. The first process locks the experiment's folder."""
        vars(args).update(stretched_schedules(vars(args)))
        # The configs for a GPU set use_tf32, which ESPnet refuses beside a user's use_amp.
        args.use_tf32 = args.use_tf32 and not args.use_amp
        if args.distributed and get_rank(args.dist_rank, args.dist_launcher):
            super().main_worker(args)
        else:
            with locked_for_training(Path(args.output_dir)):
                super().main_worker(args)

    @classmethod
    @abstractmethod
    def fill_in_defaults(cls, config: Config) -> None:
        """Write the default of every constructor argument that `config` lacks into it."""

    @classmethod
    def inherit_from_resumed(cls, config: Config, resumed: Config) -> None:
        """Complete `config` from the saved config of the training that it continues."""
        sections = [key for key in resumed if key.endswith("_conf") and key in config]
        inherit(config, resumed, [key.removesuffix("_conf") for key in sections])

    @classmethod
    def find_start(cls, name: str) -> ModelFiles:
        """Find the model that `--init_model` names."""
        return find_model(name)

    @classmethod
    def resolve_arguments(cls, args: argparse.Namespace) -> ModelFiles | None:
        """Write every constructor argument into `args`, which ESPnet saves as config.yaml.

        An argument that the user left out comes from the training that is being resumed,
        or else from the starting model, or else from the constructor's default.

        Returns:
            The model that `--init_model` names, if any.
        """
        config = migrate(vars(args), args.config)
        saved = resumed_config_file(args)
        if saved:
            cls.inherit_from_resumed(config, migrate(read_config(saved), saved))
        start = None
        if args.init_model:
            start = cls.find_start(args.init_model)
            start.require_task(cls.name)
            inherit(config, start.config, cls.network_parts)
        cls.fill_in_defaults(config)
        vars(args).update(config)
        return start

    @classmethod
    def build_model_from_file(
        cls,
        config_file: Path | str | None = None,
        model_file: Path | str | None = None,
        device: str = "cpu",
    ) -> tuple[AbsESPnetModel, argparse.Namespace]:
        """Rebuild a trained model, and return it with its arguments.

        Unlike ESPnet's version, this needs none of the files that the training began with,
        runs no code from the checkpoint, and refuses weights that do not fit.

        Args:
            config_file: The training's config.yaml; by default, the one beside `model_file`.
            model_file: The weights. Without them, the model is as it was before training.
            device: Where to put the model.
        """
        if model_file is None:
            return super().build_model_from_file(config_file, None, device)
        files = find_model(Path(model_file), Path(config_file) if config_file else None)
        files.require_task(cls.name)
        args = argparse.Namespace(**files.config)
        for option in ("config", "output_dir", *cls.starting_files):
            setattr(args, option, None)
        model = cls.build_model(args)
        files.load_into(model)
        return model.to(device), args
