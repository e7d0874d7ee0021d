"""The options of run.sh that every task has."""

import argparse
from collections.abc import Callable
from pathlib import Path

from espnet_cisbwe.metrics.recognisers import DEFAULT_RECOGNISER

LAST_STAGE = 8
# An experiment has folders of its own with these names.
_TAKEN_NAMES = ("decode", "report", "log", "tensorboard", "images", "vocoder", "vocoder_training")


def boolean(text: str) -> bool:
    """Read an option that is `true` or `false`, as ESPnet's scripts write them."""
    if text.lower() not in ("true", "false"):
        raise argparse.ArgumentTypeError(f"expected true or false, not {text!r}")
    return text.lower() == "true"


def _at_least(lowest: int) -> Callable[[str], int]:
    """Return a reader for whole numbers from `lowest` upwards."""

    def number(text: str) -> int:
        if int(text) < lowest:
            raise argparse.ArgumentTypeError(f"must be {lowest} or more")
        return int(text)

    return number


def _folder_name(text: str) -> str:
    """Read the name of a folder that is to be made inside an experiment."""
    if not text.strip() or "/" in text or text.startswith(".") or text.lower() in _TAKEN_NAMES:
        raise argparse.ArgumentTypeError(f"{text!r} cannot name a folder in the experiment")
    return text


def add_shared_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that every task has."""
    add = parser.add_argument
    add("--recipe_dir", type=Path, required=True, help=argparse.SUPPRESS)
    add("--stage", type=_at_least(0), default=1, help="the first stage to run")
    add("--stop_stage", type=_at_least(1), default=LAST_STAGE, help="the last stage to run")
    add("--skip_train", type=boolean, default=False, help="score a model without training one")
    add("--skip_done", type=boolean, default=False, help="skip finished training and scoring")

    add = parser.add_argument_group("data").add_argument
    add("--local_data_opts", default="", help="options for the corpus's importer in stage 1")
    add("--datadir", help="default: data/ in the recipe")
    add("--dumpdir", help="default: dump/ in the recipe")
    add("--test_sets", default="", help="default: every data directory named test*")

    add = parser.add_argument_group("training").add_argument
    add("--train_config", required=True, help="a YAML file; see conf/")
    add("--train_args", default="", help='overrides, such as "--max_epoch 2"')
    add("--init_model", help="start from this model: `bundled`, a folder, an archive or a hub id")
    add("--expdir", help="default: exp/ in the recipe")
    add("--tag", help="names the experiment (default: after the config and --train_args)")

    add = parser.add_argument_group("scoring").add_argument
    add(
        "--inference_model",
        help="a checkpoint in the experiment (default: the best) or, with --skip_train true, "
        "anything that `cisbwe --model` takes",
    )
    add("--inference_tag", type=_folder_name, help="names a folder for these scores")
    add("--metrics", default="", help='a subset, such as "lsd pesq" (default: all)')
    add("--recogniser", "--recognizer", default=DEFAULT_RECOGNISER, help="Whisper, CTC, ESPnet ASR")
    add("--language", help="of the transcripts, such as en (default: the corpus's own)")
    add("--data_note", default="", help="a line about the data, for the reports")

    add = parser.add_argument_group("processors").add_argument
    add("--nj", type=_at_least(1), help="parallel jobs (default: one a core, up to 8)")
    add("--inference_nj", type=_at_least(1), help="those of stages 6 and 7 (default: --nj)")
    add("--ngpu", type=_at_least(0), default=0, help="GPUs a node, for training")
    add("--num_nodes", type=_at_least(1), default=1, help="nodes, through cmd.sh")
    add("--gpu_inference", type=boolean, default=False, help="use a GPU in stages 6 and 7")
