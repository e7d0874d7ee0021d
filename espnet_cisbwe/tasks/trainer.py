"""Guards around ESPnet's trainers. The training loops remain ESPnet's own."""

import math
import shutil
from pathlib import Path
from typing import Any

import torch
from espnet2.train.gan_trainer import GANTrainer
from espnet2.train.trainer import Trainer
from torch.optim.lr_scheduler import CosineAnnealingLR

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.files import atomic_path

_CHECKPOINT = "checkpoint.pth"
# ESPnet writes its checkpoint in place, so a kill can cut it short. This is a copy from the last
# time that all of an epoch's files were whole. It is empty if there has been no such time.
_WHOLE_CHECKPOINT = ".checkpoint.whole"
# A training has failed if none of this many losses at the end of an epoch is a number.
_LAST_LOSSES = 10


def _keep_checkpoint(folder: Path) -> None:
    """Copy the checkpoint, at a moment when it is known to be whole."""
    with atomic_path(folder / _WHOLE_CHECKPOINT) as copy:
        if (folder / _CHECKPOINT).exists():
            shutil.copyfile(folder / _CHECKPOINT, copy)
        else:
            copy.touch()


def _restore_checkpoint(folder: Path) -> None:
    """Put the last whole checkpoint in the place of one that may have been cut short."""
    checkpoint = folder / _CHECKPOINT
    whole = folder / _WHOLE_CHECKPOINT
    if not (checkpoint.exists() and whole.exists()):
        return
    if whole.stat().st_size:
        shutil.copyfile(whole, checkpoint)
    else:
        checkpoint.unlink()


def _move_onto_cosine(scheduler: CosineAnnealingLR, epochs: int) -> None:
    """Continue a resumed schedule as if its cosine had been `epochs` long from the start."""
    scheduler.T_max = epochs
    height = (1 + math.cos(math.pi * scheduler.last_epoch / epochs)) / 2
    # The scheduler computes each rate from the one before, so the current one must be set too.
    for group, first_rate in zip(scheduler.optimizer.param_groups, scheduler.base_lrs, strict=True):
        group["lr"] = scheduler.eta_min + (first_rate - scheduler.eta_min) * height


class GuardedTrainer(Trainer):
    """ESPnet's trainer, made to survive a kill and to stop when the loss is no longer a number."""

    @classmethod
    def run(cls, **arguments: Any) -> None:
        """Train, starting from the last whole checkpoint if the training is resumed."""
        folder = Path(arguments["trainer_options"].output_dir)
        distribution = arguments["distributed_option"]
        is_first_process = not distribution.dist_rank
        if is_first_process:
            _restore_checkpoint(folder)
        if distribution.distributed:
            torch.distributed.barrier()
        super().run(**arguments)
        if is_first_process:
            _keep_checkpoint(folder)

    @staticmethod
    def resume(**arguments: Any) -> None:
        """Load a checkpoint, but keep each cosine schedule at the length that the config gives."""
        lengths = {
            scheduler: scheduler.T_max
            for scheduler in arguments["schedulers"]
            if isinstance(scheduler, CosineAnnealingLR)
        }
        Trainer.resume(**arguments)
        for scheduler, epochs in lengths.items():
            if scheduler.T_max != epochs:
                _move_onto_cosine(scheduler, epochs)

    @classmethod
    def train_one_epoch(cls, **arguments: Any) -> bool:
        """Train for an epoch. ESPnet stops if this returns True; we raise an error instead."""
        if not arguments["distributed_option"].dist_rank:
            _keep_checkpoint(Path(arguments["options"].output_dir))
        no_gradient_was_finite = super().train_one_epoch(**arguments)
        reporter = arguments["reporter"]
        last_losses = [entry.value for entry in reporter.stats.get("loss", [])[-_LAST_LOSSES:]]
        loss_is_lost = bool(last_losses) and not any(map(math.isfinite, last_losses))
        if no_gradient_was_finite or loss_is_lost:
            raise InputError(
                f"the loss or its gradient turned NaN in epoch {reporter.get_epoch()}; earlier "
                "epochs are kept. Lower the learning rate, or turn off mixed precision"
            )
        return False


class GuardedGANTrainer(GuardedTrainer, GANTrainer):
    """ESPnet's trainer for a generator and its critics, with the same guards."""
