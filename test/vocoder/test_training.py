"""The vocoder task: its examples, its configs and the models that it starts from."""

import json

import numpy as np
import pytest
import torch
import yaml
from benchmarks.plain_hiftnet import write_random_checkpoint

from espnet_cisbwe.dsp.resample import resample
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.tasks.vocoder import VocoderTask
from espnet_cisbwe.vocoder import hiftnet
from espnet_cisbwe.vocoder.examples import VocoderPreprocessor
from espnet_cisbwe.vocoder.hiftnet import HiFTNet
from espnet_cisbwe.vocoder.mel import Mel
from espnet_cisbwe.vocoder.recordings import Recording, track_pitch, write_recording
from support import ROOT, snr

FS = 22050
OTHER_MEL = "{fs: 22050, n_fft: 1200, hop: 300, n_mels: 100, fmax: 11025}"
OTHER_RATES = (
    "{upsample_rates: [4, 5, 3], upsample_kernel_sizes: [8, 11, 7], gen_istft_hop_size: 5}"
)


@pytest.fixture(scope="module")
def recording(speech, tmp_path_factory):
    path = tmp_path_factory.mktemp("dump") / "a.safetensors"
    write_recording(path, resample(speech[8000:], 16000, FS), FS)
    return str(path)


def glide(seconds):
    """Five harmonics, whose pitch rises from 100 Hz by 60 Hz a second."""
    times = np.arange(seconds * FS) / FS
    phase = 2 * np.pi * (100 * times + 30 * times**2)
    return sum(0.2 / k * np.sin(k * phase) for k in range(1, 6)).astype("f4")


def build(config, *words):
    path = ROOT / f"conf/vocoder/{config}.yaml"
    args = VocoderTask.get_parser().parse_args(["--config", str(path), *map(str, words)])
    torch.manual_seed(0)
    np.random.seed(0)
    return args, VocoderTask.build_model(args)


def train_step(args, model, recording):
    preprocess = VocoderTask.build_preprocess_fn(args, train=True)
    examples = [(uid, preprocess(uid, {"speech": recording})) for uid in "ab"]
    batch = VocoderTask.build_collate_fn(args, True)(examples)[1]
    for_generator, for_critics = VocoderTask.build_optimizers(args, model)
    stats = {}
    for optimiser in (for_critics, for_generator):
        result = model(forward_generator=optimiser is for_generator, **batch)
        result["loss"].backward()
        optimiser.step()
        model.zero_grad()
        stats |= result["stats"]
    return stats


def save(args, model, folder):
    torch.save(model.state_dict(), folder / "model.pth")
    (folder / "config.yaml").write_text(yaml.safe_dump(vars(args)))
    return str(folder)


def test_the_tracker_follows_a_glide_and_finds_no_pitch_in_noise():
    noise = np.random.default_rng(0).normal(0, 0.05, FS).astype("f4")
    f0 = track_pitch(np.concatenate([glide(1), noise]), FS)
    np.testing.assert_allclose(f0[10:190], 100 + 60 * np.arange(10, 190) / 200, atol=0.3)
    assert not f0[210:].any()
    assert not track_pitch(noise, FS).any()


def test_a_crop_at_another_speed_keeps_its_true_pitch(tmp_path):
    write_recording(tmp_path / "a", glide(3), FS)
    preprocess = VocoderPreprocessor({"augmentation_conf": {"speed": 0.2}}, train=True)
    np.random.seed(0)
    for _ in range(6):
        example = preprocess("a", {"speech": tmp_path / "a"})
        heard = track_pitch(example["speech"], FS)
        at_frames = np.interp((np.arange(64) + 0.5) * 256 / FS * 200, range(len(heard)), heard)
        np.testing.assert_allclose(example["f0"][6:-6], at_frames[6:-6], atol=0.3)
        is_own_mel = np.allclose(example["mel"], Mel()(example["speech"]), atol=0.01)
        assert is_own_mel == example["exact"][0]


def test_given_mels_are_cropped_in_step_with_their_audio(recording, tmp_path):
    mel = Mel()(Recording(recording).wave())
    np.save(tmp_path / "a.npy", mel + 1)
    np.save(tmp_path / "short.npy", mel[:-5])
    preprocess = VocoderPreprocessor({"gain_db": 10, "augmentation_conf": {"speed": 0.2}}, True)
    example = preprocess("a", {"speech": recording, "mel": tmp_path / "a.npy"})
    own = Mel()(example["speech"])
    np.testing.assert_allclose(example["mel"][2:-2] - 1, own[2:-2], atol=1e-3)
    with pytest.raises(InputError, match=r"short\.npy has the shape"):
        preprocess("a", {"speech": recording, "mel": tmp_path / "short.npy"})


@pytest.mark.parametrize("config", sorted(path.stem for path in ROOT.glob("conf/vocoder/*.yaml")))
def test_a_step_of_each_config_moves_the_vocoder_and_its_critics(config, recording):
    start = ["--init_model", "hiftnet_small"] if config in ("finetune", "speaker") else []
    args, model = build(config, *start, "--segment_frames", 10, "--model_conf", "warm_up_steps=0")
    before = {name: tensor.clone() for name, tensor in model.named_parameters()}
    # A head that starts at zero passes no gradient back until it has moved.
    for _ in range(1 if args.generator == "hiftnet" else 2):
        assert train_step(args, model, recording)["loss"].isfinite()
    for part in ("generator", "adversary"):
        moved = [
            tensor.isfinite().all() and not torch.equal(tensor, before[name])
            for name, tensor in model.named_parameters()
            if name.startswith(part)
        ]
        assert np.mean(moved) > 0.8


def test_the_critics_wait_for_the_warm_up_even_across_a_resume(recording):
    args, model = build("mini", "--segment_frames", 10, "--model_conf", "warm_up_steps=1")
    assert "mrld_critic" not in train_step(args, model, recording)
    resumed = VocoderTask.build_model(args)
    resumed.load_state_dict(model.state_dict())
    assert "mrld_critic" in train_step(args, resumed, recording)


def test_the_small_vocoder_fits_in_ten_megabytes():
    _, model = build("hiftnet_small")
    assert sum(tensor.nbytes for tensor in model.state_dict().values()) < 10e6


@pytest.mark.parametrize(
    ("config", "conf"), [("mini", "{polishes: 2}"), ("hiftnet_narrow", OTHER_RATES)]
)
def test_a_vocoder_for_another_mel_serves_only_that_mel(
    config, conf, recording, tmp_path, monkeypatch
):
    words = ["--mel_conf", OTHER_MEL, "--generator_conf", conf, "--segment_frames", 10]
    args, model = build(config, *words)
    train_step(args, model, recording)
    folder = save(args, model, tmp_path)
    with pytest.raises(InputError, match=r"expects 100 mels.*gives 80 mels"):
        HiFTNet(Mel(), folder)
    with pytest.raises(InputError, match=r"expects 100 mels.*mel_conf gives 80 mels"):
        build("finetune", "--init_model", folder, "--mel_conf", "n_mels=80")
    assert build("finetune", "--init_model", folder)[0].mel_conf == args.mel_conf

    settings = Mel.from_config(vars(args))
    mel = settings(Recording(recording).wave(0, 170 * 300))
    vocoder = HiFTNet(settings, folder)
    whole = vocoder(mel)
    assert whole.shape == (170 * 300,) and vocoder(mel[:1]).shape == (300,)
    monkeypatch.setattr(hiftnet, "_FILTER_FRAMES", 90)
    assert snr(vocoder(mel), whole) > 50


def test_a_published_checkpoint_is_fine_tuned_from_where_it_was(recording, tmp_path):
    published = tmp_path / "cp_hifigan"
    published.mkdir()
    config = json.loads((ROOT / "test/hiftnet_config.json").read_text())
    write_random_checkpoint(published, config | {"upsample_initial_channel": 16})
    args, model = build("finetune", "--init_model", published, "--segment_frames", 10)
    mel = Mel()(Recording(recording).wave(0, 2560))
    theirs = HiFTNet(Mel(), str(published))(mel)
    np.testing.assert_array_equal(HiFTNet(Mel(), save(args, model, tmp_path))(mel), theirs)
    train_step(args, model, recording)
    assert not np.array_equal(HiFTNet(Mel(), save(args, model, tmp_path))(mel), theirs)


@pytest.mark.parametrize(
    ("config", "words", "named"),
    [
        ("mini", "--losses mell=1", "mell"),
        ("mini", "--mel_conf fs=8000", "at most 4000 Hz"),
        ("mini", "--mel_conf hop=275", "must divide"),
        ("mini", "--generator_conf subframes=8", "frames are too short"),
        ("hiftnet_narrow", "--mel_conf hop=200", "multiply to the mel's hop"),
        ("mini", "--init_model bundled", "for bwe, not for vocoder"),
    ],
)
def test_a_mistake_in_a_config_is_named(config, words, named):
    with pytest.raises(InputError, match=named):
        build(config, *words.split())
