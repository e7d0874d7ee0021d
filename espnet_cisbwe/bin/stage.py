"""The Python side of run.sh, which egs2/TEMPLATE/stages.sh calls in three ways.

stage TASK plan OPTIONS...                 checks the options, and prints shell variables
stage TASK run STAGE CMD OPTIONS...        runs a stage, and launches its jobs through CMD
stage TASK job STAGE OPTIONS... JOB        does the work of one of those jobs
"""

import shlex
import sys
from collections.abc import Sequence

from espnet_cisbwe.command_line import Parser, command
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.recipe.dumping import Dump
from espnet_cisbwe.recipe.launching import Launcher
from espnet_cisbwe.recipe.options import LAST_STAGE, add_shared_options
from espnet_cisbwe.recipe.run import Run, split_words
from espnet_cisbwe.recipe.task import find_task
from espnet_cisbwe.recipe.training import Train

_DESCRIPTION = (
    "Runs a recipe. Its stages are: 1 prepare data, 2 format and dump, 3 drop unusable "
    "utterances, 4 collect statistics, 5 train, 6 infer, 7 score, 8 pack."
)
# The values of these options are options themselves.
_OPTIONS_OF_OPTIONS = ("--train_args", "--vocoder_args", "--local_data_opts")


def attach_values(words: Sequence[str]) -> list[str]:
    """Write `--local_data_opts --download` as one word, or argparse would see two options."""
    joined: list[str] = []
    for word in words:
        if joined and joined[-1] in _OPTIONS_OF_OPTIONS:
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def parse_run(task_name: str, words: Sequence[str]) -> Run:
    """Return the run that these options of run.sh describe."""
    task = find_task(task_name)
    parser = Parser(
        prog="run.sh", usage="run.sh [options]", description=_DESCRIPTION, allow_abbrev=False
    )
    add_shared_options(parser)
    task.add_options(parser)
    return Run(task, parser.parse_args(attach_values(words)))


def _plan(task_name: str, words: Sequence[str]) -> None:
    """Check the options of every stage that will run, and print what the shell needs to know."""
    run = parse_run(task_name, words)
    options = run.options
    if options.stage > min(options.stop_stage, LAST_STAGE):
        raise InputError(f"--stage {options.stage} is past the last stage to run")
    chosen = [stage for stage in run.stages if options.stage <= stage.number <= options.stop_stage]
    chosen = [stage for stage in chosen if stage.wanted]
    if options.skip_train:
        chosen = [stage for stage in chosen if stage.number != Train.number]
    # Every stage finds its files through the dump's settings.
    for stage in dict.fromkeys([run.stage(Dump), *chosen]):
        stage.check()

    names = [stage.name for stage in chosen]
    if options.stage <= 1:
        names.insert(0, "prepare")
    if not names:
        raise InputError("--skip_train leaves none of these stages to run")
    if options.skip_done:
        done = next((stage for stage in reversed(chosen) if stage.is_done()), None)
        if done:
            names = names[names.index(done.name) + 1 :]
    importer_options = split_words(options.local_data_opts, "--local_data_opts")
    print(f"stages=({shlex.join(names)})")
    print(f"datadir={shlex.quote(str(run.data))}")
    print(f"local_data_opts=({shlex.join(importer_options)})")


def _run_stage(task_name: str, stage_name: str, cmd: str, words: Sequence[str]) -> None:
    job_command = [sys.executable, "-m", "espnet_cisbwe.bin.stage", task_name, "job", stage_name]
    stages = {stage.name: stage for stage in parse_run(task_name, words).stages}
    stages[stage_name].execute(Launcher(cmd, [*job_command, *words]))


def _run_job(task_name: str, stage_name: str, job: int, words: Sequence[str]) -> None:
    run = parse_run(task_name, words)
    run.is_job = True
    stages = {stage.name: stage for stage in run.stages}
    stages[stage_name].run_job(job)


@command
def main(argv: Sequence[str]) -> None:
    """Answer one request of stages.sh."""
    match argv:
        case [task_name, "plan", *words]:
            _plan(task_name, words)
        case [task_name, "run", stage_name, cmd, *words]:
            _run_stage(task_name, stage_name, cmd, words)
        case [task_name, "job", stage_name, *words, job]:
            _run_job(task_name, stage_name, int(job), words)
        case _:
            raise InputError("this module is called by a recipe's run.sh; run that instead")


if __name__ == "__main__":
    sys.exit(main())
