"""Guards round ESPnet's trainers. The training loops remain ESPnet's."""

import math
import shutil
from pathlib import Path
from typing import Any

import torch
from espnet2.train.gan_trainer import GANTrainer
from espnet2.train.trainer import Trainer

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.files import atomic_path

# ESPnet writes checkpoint.pth in place. This is its copy from when an epoch's files were
# last all whole; while it is empty, there has been no such time.
_WHOLE = ".checkpoint.whole"


def _keep_checkpoint(folder: Path) -> None:
    with atomic_path(folder / _WHOLE) as copy:
        if (folder / "checkpoint.pth").exists():
            shutil.copyfile(folder / "checkpoint.pth", copy)
        else:
            copy.touch()


def _restore_checkpoint(folder: Path) -> None:
    checkpoint, whole = folder / "checkpoint.pth", folder / _WHOLE
    if not (checkpoint.exists() and whole.exists()):
        return
    if whole.stat().st_size:
        shutil.copyfile(whole, checkpoint)
    else:
        checkpoint.unlink()


class GuardedTrainer(Trainer):
    """Survives a kill at any moment, and fails when the loss is no longer a number."""

    @classmethod
    def run(cls, **arguments: Any) -> None:
        folder = Path(arguments["trainer_options"].output_dir)
        ranks = arguments["distributed_option"]
        if not ranks.dist_rank:
            _restore_checkpoint(folder)
        if ranks.distributed:
            torch.distributed.barrier()
        super().run(**arguments)
        if not ranks.dist_rank:
            _keep_checkpoint(folder)

    @classmethod
    def train_one_epoch(cls, **arguments: Any) -> bool:
        if not arguments["distributed_option"].dist_rank:
            _keep_checkpoint(Path(arguments["options"].output_dir))
        nothing_learnt = super().train_one_epoch(**arguments)
        reporter = arguments["reporter"]
        last = [entry.value for entry in reporter.stats.get("loss", [])[-10:]]
        if nothing_learnt or (last and not any(map(math.isfinite, last))):
            raise InputError(
                f"the loss or its gradient turned NaN in epoch {reporter.get_epoch()}; earlier "
                "epochs are kept. Lower the learning rate, or turn off mixed precision"
            )
        return False


class GuardedGANTrainer(GuardedTrainer, GANTrainer):
    pass
