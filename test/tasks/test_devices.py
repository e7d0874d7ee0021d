"""What can be known of a GPU without one. tools/check_gpu.py checks the rest."""

import sys

import pytest
import torch
from benchmarks.models import Training
from gpu_checks import values
from gpu_checks.configs import config_groups
from gpu_checks.worker import Mismatch

from espnet_cisbwe.bwe import espnet_model
from espnet_cisbwe.critics import recording
from espnet_cisbwe.errors import InputError
from meta_device import StandInGPU, allow_autocast
from support import ROOT, run


@pytest.mark.parametrize("names", config_groups(), ids="+".join)
def test_a_step_stays_on_its_device(names, monkeypatch):
    training = values.small_training(names[0])
    allow_autocast(monkeypatch)
    with StandInGPU():
        training.to("meta")
        for loss, _, optimiser in training.turns():
            loss.backward()
            weights = optimiser.param_groups[0]["params"]
            assert any(weight.grad is not None and weight.grad.is_meta for weight in weights)


def test_the_published_step_never_waits_for_the_device(monkeypatch):
    # A CUDA graph cannot hold such a wait.
    training = tiny_published_training()
    allow_autocast(monkeypatch)
    with StandInGPU() as device:
        model = training.to("meta").model
        batch = [training.batch[key] for key in ("speech", "narrow", "cutoff", "bandwidth", "rms")]
        model.reconstruction_loss(model.generate(batch))  # This copies the losses' weights, once.
        device.waits.clear()
        step = model.generate(batch)
        for generator_turn in False, True:
            model.turn_loss(step, generator_turn)[0].backward()
    assert device.waits == []


def test_the_stand_in_refuses_a_constant_that_was_left_on_the_cpu():
    with StandInGPU(), pytest.raises(RuntimeError, match="tensors of the CPU"):
        torch.conv1d(torch.ones(1, 1, 9, device="meta"), torch.ones(1, 1, 3))


@pytest.fixture
def replay_on_cpu(monkeypatch):
    """Like graphs, these replays always write into the tensors that they first returned."""

    def replay_of(turn):
        outcome = turn()

        def replay():
            new = turn()
            outcome.loss.copy_(new.loss)
            for kept, found in (outcome.stats, new.stats), (outcome.gradients, new.gradients):
                for name in kept:
                    kept[name].copy_(found[name])
            return outcome

        return replay

    monkeypatch.setattr(espnet_model, "can_record", lambda _: True)
    monkeypatch.setattr(recording, "record", lambda turns: [replay_of(turn) for turn in turns])


def tiny_published_training(*options):
    small = ["--generator_conf", "{width: 16, blocks: 1, heads: 2}", "--segment_size", "2048"]
    critics = "mrld, conf: {windows: [64]}", "msdfa, conf: {scales: [200]}"
    critics += "mrad, conf: {sizes: [512], channels: 4}", "mrpd, conf: {sizes: [512], channels: 4}"
    small += ["--critics", "[" + ", ".join(f"{{name: {critic}}}" for critic in critics) + "]"]
    return values.small_training("bwe/cisbwe_16k", *small, *options)


@pytest.mark.parametrize("order", [(False, True), (True, False)])
def test_replayed_steps_train_the_same_weights(replay_on_cpu, order):
    plain = tiny_published_training()
    replayed = tiny_published_training("--model_conf", "cuda_graphs=true")
    for training in plain, replayed:
        for rows in [0, 1], [1], [1, 1]:
            batch = {name: tensor[rows] for name, tensor in training.batch.items()}
            for generator_turn in order:
                turn = training.model(**batch, forward_generator=generator_turn)
                (0.5 * turn["loss"]).backward()
                with torch.no_grad():
                    for weight in training.model.parameters():
                        if weight.grad is not None:
                            weight -= 1e-4 * weight.grad
                training.model.zero_grad()
    assert len(replayed.model._recorded._steps) == 2
    torch.testing.assert_close(*(list(x.model.parameters()) for x in (replayed, plain)))


def test_graphs_refuse_a_scaled_loss(replay_on_cpu):
    training = tiny_published_training("--model_conf", "cuda_graphs=true")
    with torch.autocast("cpu", torch.float16), pytest.raises(InputError, match="use_amp"):
        training.step()


def test_the_check_notices_a_device_that_computes_something_else(monkeypatch):
    assert values.training_step("vocoder/mini", "cpu").startswith("loss off by 0e+00")
    move = Training.to

    def move_and_spoil(training, device):
        if device == "cpu:0":
            training.batch["mel"] *= 1.1
        return move(training, device)

    monkeypatch.setattr(Training, "to", move_and_spoil)
    with pytest.raises(Mismatch):
        values.training_step("vocoder/mini", "cpu:0")


def test_the_command_goes_on_after_a_failure():
    # Nothing can be read back from the meta device, so each check fails.
    command = [sys.executable, ROOT / "tools/check_gpu.py", "--device", "meta", "--jobs", 1]
    done = run(*command, "neighbours", "bundled/call", succeeds=False)
    assert done.stdout.count("FAILED") == done.stdout.count("Traceback") == 2
    assert done.stderr.endswith("2 of 2 checks failed: neighbours infer:bundled/call\n")
