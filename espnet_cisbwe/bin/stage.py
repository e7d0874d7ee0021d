"""The Python side of run.sh. Stages: 1 prepare data, 2 format and dump, 3 drop unusable
utterances, 4 collect statistics, 5 train, 6 infer, 7 score, 8 pack."""

import importlib
import shlex
import sys
from collections.abc import Sequence

from espnet_cisbwe.command_line import Parser, command
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.recipe.options import add_options
from espnet_cisbwe.recipe.stage import Run, split_words

_TEXT_OPTIONS = ("--train_args", "--local_data_opts")


def _attach_values(words: Sequence[str]) -> list[str]:
    """argparse would take the value in `--local_data_opts --download` for an option."""
    joined: list[str] = []
    for word in words:
        if joined and joined[-1] in _TEXT_OPTIONS:
            word = f"{joined.pop()}={word}"
        joined.append(word)
    return joined


def _print_for_shell(**variables: object) -> None:
    for name, value in variables.items():
        text = f"({shlex.join(value)})" if isinstance(value, list) else shlex.quote(str(value))
        print(f"{name}={text}")


@command
def main(argv: Sequence[str]) -> None:
    """Takes `plan`, `begin:STAGE`, `job:STAGE:JOBS:JOB` or `finish:STAGE:JOBS`, and options."""
    request, *words = argv
    parser = Parser(
        prog="run.sh", usage="run.sh [options]", description=__doc__, allow_abbrev=False
    )
    add_options(parser)
    options = parser.parse_args(_attach_values(words))
    run = Run(options, importlib.import_module(f"espnet_cisbwe.recipe.{options.task}").STAGES)

    action, *numbers = request.split(":")
    if action == "plan":
        if options.stage > min(options.stop_stage, 8):
            raise InputError(f"--stage {options.stage} is past the last stage to run")
        for number, stage in run.stages.items():
            if number == 2 or options.stage <= number <= options.stop_stage:
                stage.check()
        _print_for_shell(
            **{key: vars(options)[key] for key in ("stage", "stop_stage", "ngpu", "num_nodes")},
            datadir=run.data,
            inference_gpus=int(options.gpu_inference),
            local_data_opts=split_words(options.local_data_opts, "--local_data_opts"),
        )
        return
    stage = run.stages[int(numbers[0])]
    if action == "begin":
        _print_for_shell(jobs=stage.start(), title=stage.title, folder=stage.folder)
    elif action == "job":
        stage.run_job(*map(int, numbers[1:]))
    else:
        stage.complete(int(numbers[1]))


if __name__ == "__main__":
    sys.exit(main())
