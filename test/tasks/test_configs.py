"""Every shipped config builds and takes a step."""

import numpy as np
import pytest
import soundfile
import torch
from safetensors.numpy import save_file

from espnet_cisbwe.dsp.resample import resample
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.ssi.streams import Preparation
from espnet_cisbwe.tasks.bwe import BWETask
from espnet_cisbwe.tasks.ssi import SSITask
from support import ROOT


def configs(task):
    return pytest.mark.parametrize(
        "path", sorted(ROOT.glob(f"conf/{task}/**/*.yaml")), ids=lambda p: p.stem
    )


def batch_of(task, args, data):
    preprocess = task.build_preprocess_fn(args, train=True)
    batch = task.build_collate_fn(args, True)([(uid, preprocess(uid, data)) for uid in "ab"])[1]
    return {name: x.float() if x.is_floating_point() else x for name, x in batch.items()}


def assert_step_moves(loss, optimiser, module):
    before = [p.detach().clone() for p in module.parameters()]
    loss.backward()
    optimiser.step()
    optimiser.zero_grad()
    assert loss.isfinite() and all(p.isfinite().all() for p in module.parameters())
    moved = [not torch.equal(*pair) for pair in zip(before, module.parameters(), strict=True)]
    assert np.mean(moved) > 0.8


@configs("bwe")
def test_bwe_config(path, speech, tmp_path):
    words = ["--config", str(path), "--segment_size", "6144", "--noise_dir", str(tmp_path)]
    words += ["--room_dir", str(tmp_path)]
    if path.stem == "finetune":
        words += ["--init_model", "bundled"]
    args = BWETask.get_parser().parse_args(words)
    if args.scene_conf:
        args.scene_conf["codecs"] = ["gsm"]  # AMR would need sox.
    for name in "ab":
        soundfile.write(
            tmp_path / f"{name}.wav", resample(speech[8000:14000], 16000, args.fs), args.fs
        )
    model = BWETask.build_model(args)
    batch = batch_of(BWETask, args, {"speech": tmp_path / "a.wav"})
    for_generator, for_critics = BWETask.build_optimizers(args, model)
    trained = model.generator
    if "denoising" in args.losses:
        trained = model.generator.listener
    elif args.generator == "cisbwe_adaptive":
        del model.generator.listener
    calls = []
    trained.register_forward_hook(lambda *_: calls.append(1))
    loss = model(forward_generator=False, **batch)["loss"]
    if args.critics:
        assert_step_moves(loss, for_critics, model.adversary)
    assert_step_moves(model(forward_generator=True, **batch)["loss"], for_generator, trained)
    assert len(calls) == 1


@configs("ssi")
def test_ssi_config(path, tmp_path):
    words = ["--config", str(path), "--lip_checkpoint", "none", "--phones", "sil", "a"]
    args = SSITask.get_parser().parse_args([*words, "--model_conf", "stream_dropout=0"])
    settings = Preparation(vars(args))
    rng = np.random.default_rng(0)
    take = {"mel": rng.normal(size=(14, 80)), "phones": rng.integers(2, size=14)}
    take |= {"frames": np.array([10]), "silent": np.array([1])}
    if "emg" in settings.streams:
        take["emg"] = rng.normal(size=(80, settings.emg.channels)).astype("f4")
    if "video" in settings.streams:
        take["video"] = rng.integers(255, size=(4, *[settings.video.size] * 2), dtype="u1")
    save_file(take, tmp_path / "take")
    model = SSITask.build_model(args)
    loss = model(**batch_of(SSITask, args, {"take": tmp_path / "take"}))[0]
    assert_step_moves(loss, SSITask.build_optimizers(args, model)[0], model)


def test_the_published_config_has_its_published_size():
    args = BWETask.get_parser().parse_args(["--config", str(ROOT / "conf/bwe/cisbwe_16k.yaml")])
    with torch.device("meta"):
        count = sum(p.numel() for p in BWETask.build_model(args).parameters())
    assert count == pytest.approx(33.5e6, rel=0.01)


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("max_epochs: 3", "max_epochs"),
        ("generator_conf: {wdth: 3}", "wdth"),
        ("critics: [{name: mrld, wieght: 1}]", "wieght"),
        ("critics: [{name: mlrd}]", "mlrd"),
        ("losses: {envlope: 1}", "envlope"),
        ("model_conf: {bflat16: true}", "bflat16"),
    ],
)
def test_a_misspelt_key_is_named(line, named, tmp_path):
    (tmp_path / "c.yaml").write_text(f"base: {ROOT / 'conf/bwe/mini.yaml'}\n{line}\n")
    with pytest.raises(InputError, match=named):
        BWETask.build_model(BWETask.get_parser().parse_args(["--config", str(tmp_path / "c.yaml")]))
