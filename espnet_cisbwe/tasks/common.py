"""What both tasks add to ESPnet's: inheriting configs, plugin choices and model versions."""

import argparse
from pathlib import Path
from typing import Any, NoReturn

from espnet2.tasks.abs_task import AbsTask
from espnet2.train.class_choices import ClassChoices

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.config import read_config
from espnet_cisbwe.io.model_files import FORMAT_VERSION
from espnet_cisbwe.registry import Registry


def class_choices(registry: Registry, default: str | None, name: str = "") -> ClassChoices:
    """`--name` and `--name_conf` over a table, which is named after its kind by default."""
    return ClassChoices(name or registry.kind, registry.classes(), default=default)


class _ConfigParser(argparse.ArgumentParser):
    """ESPnet's parser, with `--config` read by `read_config` and errors of one line."""

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        path = super().parse_known_args(args)[0].config
        if path is not None:
            config = read_config(Path(path))
            known = {action.dest for action in self._actions}
            if unknown := [key for key in config if key not in known]:
                raise InputError(f"{path}: unknown key {unknown[0]}")
            self.set_defaults(**config)
        return super().parse_known_args(args, namespace)

    def error(self, message: str) -> NoReturn:
        raise InputError(message)


class Task(AbsTask):
    name: str

    @classmethod
    def get_parser(cls) -> argparse.ArgumentParser:
        parser = _ConfigParser(
            parents=[super().get_parser()],
            add_help=False,
            allow_abbrev=False,
            fromfile_prefix_chars="@",
            formatter_class=argparse.ArgumentDefaultsHelpFormatter,
        )
        # Both end up in config.yaml, where inference reads them.
        parser.add_argument("--task", choices=[cls.name], default=cls.name)
        parser.add_argument("--format_version", type=int, default=FORMAT_VERSION)
        for choices in cls.class_choices_list:
            choices.add_arguments(parser)
        parser.set_defaults(num_att_plot=0, use_matplotlib=False, keep_nbest_models=1)
        return parser
