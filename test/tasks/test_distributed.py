"""Two processes over gloo, started by torchrun."""

import socket

import pytest
import torch

from support import run, run_recipe

# Trains one epoch, then resumes for a second, and saves what this rank ends with.
SCRIPT = """
import importlib, os, sys, torch
name, arguments = sys.argv[1:]
task = getattr(importlib.import_module(f"espnet_cisbwe.tasks.{name}"), f"{name.upper()}Task")

class Watched(task):
    @classmethod
    def build_model(cls, args):
        cls.model = super().build_model(args)
        return cls.model

Watched.main(cmd=[f"@{arguments}", "--dist_backend", "gloo", "--max_epoch", os.environ["EPOCHS"]])
weights = {name: value.data for name, value in Watched.model.named_parameters()}
torch.save(weights, f"rank{os.environ['RANK']}.pth")
"""


@pytest.mark.parametrize(("task", "data_options"), [("bwe", ""), ("ssi", "--sentences 10")])
def test_ranks_agree_and_resume(task, data_options, tmp_path):
    options = ["--recipe", f"mini/{task}1", "--tag", "t", "--local_data_opts", data_options]
    options += ["--train_args", "--num_iters_per_epoch 3 --batch_size 2"]
    run_recipe(tmp_path, *options, "--stop_stage", 5, cuda_cmd="true")  # Only writes train.args.
    (tmp_path / "train.py").write_text(SCRIPT)
    ends = []
    for epochs in 1, 2:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        launch = [
            "torchrun",
            "--nproc_per_node",
            2,
            "--master_addr",
            "127.0.0.1",
            "--master_port",
            port,
        ]
        arguments = tmp_path / f"exp/{task}_t/train.args"
        done = run(
            *launch,
            "train.py",
            task,
            arguments,
            cwd=tmp_path,
            EPOCHS=epochs,
            GLOO_SOCKET_IFNAME="lo",
        )
        first, second = (torch.load(tmp_path / f"rank{rank}.pth") for rank in range(2))
        torch.testing.assert_close(first, second, rtol=0, atol=0)
        ends.append(torch.cat([x.flatten() for x in first.values()]))
    assert ":0/2]" in done.stderr and "was resumed" in done.stderr and "1/2epoch" not in done.stderr
    assert not torch.equal(*ends)
