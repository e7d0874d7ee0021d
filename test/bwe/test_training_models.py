import numpy as np
import pytest
import soundfile
import torch
import yaml

from espnet_cisbwe import BandwidthExtender
from espnet_cisbwe.dsp.resample import resample
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.model_files import find_model
from espnet_cisbwe.tasks.bwe import BWETask
from support import ROOT, SPEECH

TINY = (
    "--generator_conf width=16 --generator_conf blocks=1 --generator_conf listener_width=32 "
    "--scene_conf reverberation=0 --scene_conf recorded_noise=false --scene_conf codec=0"
)


def build(config, options=""):
    words = ["--config", str(ROOT / f"conf/bwe/{config}.yaml"), "--segment_size", "8000"]
    args = BWETask.get_parser().parse_args([*words, *options.split()])
    torch.manual_seed(0)
    np.random.seed(0)
    return args, BWETask.build_model(args)


def batch_of(args, count=2):
    preprocess = BWETask.build_preprocess_fn(args, train=True)
    paths = np.random.choice(sorted(SPEECH.glob("*.flac")), count)
    examples = [("a", preprocess("a", {"speech": path})) for path in paths]
    batch = BWETask.build_collate_fn(args, True)(examples)[1]
    return {name: values.float() for name, values in batch.items()}


def train(args, model, steps, count=2):
    optimiser = BWETask.build_optimizers(args, model)[0]
    stats = []
    for _ in range(steps):
        result = model(**batch_of(args, count))
        result["loss"].backward()
        optimiser.step()
        optimiser.zero_grad()
        stats.append(result["stats"])
    return stats


def save(args, model, folder):
    torch.save(model.state_dict(), folder / "model.pth")
    (folder / "config.yaml").write_text(yaml.safe_dump(vars(args)))
    return folder


def test_a_batch_never_gets_the_loss_of_another():
    args, model = build("mini")
    first, second = batch_of(args), batch_of(args)
    model.eval()
    losses = [model(**batch)["loss"].item() for batch in (first, second, second)]
    assert losses[0] != losses[1] == losses[2]
    model(forward_generator=False, **first)
    assert model(**second)["loss"].item() == losses[1]


def test_the_listener_learns_the_band_but_alone_it_makes_no_extender(tmp_path):
    args, model = build("listener_16k", f"{TINY} --optim adamw --optim_conf lr=0.01")
    band = [float(stats["band"]) for stats in train(args, model, 40, count=4)]
    assert np.mean(band[-10:]) < 0.7 * band[0]
    with pytest.raises(InputError, match="only to listen"):
        BandwidthExtender.from_pretrained(save(args, model, tmp_path))


def test_an_untrained_listener_is_never_used(tmp_path):
    args, model = build("adaptive_16k", TINY)
    train(args, model, 1)
    extender = BandwidthExtender.from_pretrained(save(args, model, tmp_path))
    assert not extender.engine.facts.follows
    call = resample(soundfile.read(SPEECH / "john_01.flac")[0], 16000, 8000)
    assert len(extender(call, 8000)) == 2 * len(call)
    with pytest.raises(InputError, match="cannot remove noise"):
        extender(call, 8000, denoise=True)


def test_a_fine_tune_starts_with_the_bundled_critics():
    _, model = build("finetune", "--init_model bundled")
    stored = find_model().state_dict("adversary.critics.")
    for name, tensor in model.adversary.critics.state_dict().items():
        assert torch.equal(tensor, stored[name].to(tensor.dtype))
