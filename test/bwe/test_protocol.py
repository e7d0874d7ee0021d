"""The published configs follow AP-BWE's protocol, and its released files open."""

import json

import numpy as np
import pytest
import soundfile
import torch
from torch.nn import functional as F
from torchaudio.functional import resample as torchaudio_resample

from espnet_cisbwe import BandwidthExtender
from espnet_cisbwe.bwe.data.examples import DEFAULTS, BWEPreprocessor, build_degradation
from espnet_cisbwe.bwe.generators import GENERATORS
from espnet_cisbwe.critics import CRITICS
from espnet_cisbwe.dsp.resample import leaky_resample
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.config import read_config
from espnet_cisbwe.io.migrations import migrate
from support import ROOT, snr

PUBLISHED = read_config(ROOT / "conf/bwe/ap_bwe_16k.yaml")
WIDTH = 8
BINS = 129
RELEASED_CONFIG = {
    "ConvNeXt_channels": WIDTH,
    "ConvNeXt_layers": 2,
    "n_fft": 256,
    "hop_size": 40,
    "win_size": 160,
    "hr_sampling_rate": 16000,
    "lr_sampling_rate": 8000,
}


def released_tensors():
    """Random tensors with the names and the shapes of a released generator."""
    shapes = {f"linear_post_{head}": (BINS, WIDTH) for head in ("mag", "pha_r", "pha_i")}
    tensors = {}
    torch.manual_seed(0)
    for stream in "mag", "pha":
        shapes[f"conv_pre_{stream}"] = (WIDTH, BINS, 7)
        shapes[f"norm_pre_{stream}"] = shapes[f"norm_post_{stream}"] = (WIDTH,)
        for block in f"convnext_{stream}.0", f"convnext_{stream}.1":
            shapes[f"{block}.dwconv"] = (WIDTH, 1, 7)
            shapes[f"{block}.norm"] = (WIDTH,)
            shapes[f"{block}.pwconv1"] = (3 * WIDTH, WIDTH)
            shapes[f"{block}.pwconv2"] = (WIDTH, 3 * WIDTH)
            tensors[f"{block}.gamma"] = torch.randn(WIDTH)
    for name, shape in shapes.items():
        tensors[f"{name}.weight"] = 0.3 * torch.randn(shape)
        tensors[f"{name}.bias"] = 0.3 * torch.randn(shape[0])
    return tensors


def plain_ap_bwe(tensors, wave):
    """The network of the paper, on tensors under the authors' names. Streams are (frames, n)."""

    def weights(name):
        return tensors[f"{name}.weight"], tensors[f"{name}.bias"]

    def norm(x, name):
        return F.layer_norm(x, (WIDTH,), *weights(name), eps=1e-6)

    def conv(x, name, groups=1):
        return F.conv1d(x.T, *weights(name), padding=3, groups=groups).T

    def refine(x, name):
        y = norm(conv(x, f"{name}.dwconv", WIDTH), f"{name}.norm")
        y = F.gelu(F.linear(y, *weights(f"{name}.pwconv1")))
        return x + tensors[f"{name}.gamma"] * F.linear(y, *weights(f"{name}.pwconv2"))

    framing = (256, 40, 160, torch.hann_window(160))
    spectrum = torch.stft(wave, *framing, return_complex=True).T
    log_magnitude = (spectrum.abs() + 1e-4).log()
    m = norm(conv(log_magnitude, "conv_pre_mag"), "norm_pre_mag")
    p = norm(conv(spectrum.angle(), "conv_pre_pha"), "norm_pre_pha")
    for block in 0, 1:
        m = m + p
        p = refine(p + m, f"convnext_pha.{block}")
        m = refine(m, f"convnext_mag.{block}")
    log_magnitude += F.linear(norm(m, "norm_post_mag"), *weights("linear_post_mag"))
    p = norm(p, "norm_post_pha")
    real, imaginary = (F.linear(p, *weights(f"linear_post_pha_{part}")) for part in "ri")
    return torch.istft(torch.polar(log_magnitude.exp(), imaginary.atan2(real)).T, *framing)


@pytest.fixture
def released(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(RELEASED_CONFIG))
    torch.save({"generator": released_tensors()}, tmp_path / "g_8kto16k")
    return tmp_path


@pytest.mark.parametrize("name", ["", "g_8kto16k"])
def test_a_released_generator_gives_the_papers_output(name, released):
    narrow = np.random.default_rng(0).normal(0, 0.1, 4000).astype("f4")
    upsampled = torchaudio_resample(torch.tensor(narrow), 8000, 16000)
    expected = plain_ap_bwe(released_tensors(), upsampled)
    extender = BandwidthExtender.from_pretrained(released / name)
    stream = extender.stream(8000)
    live = np.concatenate([stream(narrow), stream.flush()])
    # The authors mirror the wave at its ends, where we take silence.
    inner = slice(600, -600)
    assert snr(extender(narrow, 8000, 3828)[inner], expected[inner]) > 40
    assert snr(live[inner], expected[inner]) > 40


def test_other_files_of_a_release_are_named(released):
    torch.save({"mpd": {}}, released / "do_00005000")
    with pytest.raises(InputError, match="do_00005000 is not an AP-BWE generator"):
        BandwidthExtender.from_pretrained(released / "do_00005000")
    (released / "g_00005000").touch()
    with pytest.raises(InputError, match="several generators"):
        BandwidthExtender.from_pretrained(released)


@pytest.mark.parametrize("rates", [(48000, 8000), (12000, 48000), (16000, 2000), (44100, 16000)])
def test_the_leaky_resampler_is_torchaudios(rates):
    wave = np.random.default_rng(0).normal(size=5001).astype("f4")
    expected = torchaudio_resample(torch.tensor(wave).double(), *rates)
    assert snr(leaky_resample(wave, *rates), expected) > 100


def test_published_inputs_are_made_by_torchaudio(speech):
    narrow, _ = build_degradation(PUBLISHED, train=False)(speech, 8000, None)
    low = torchaudio_resample(torch.tensor(speech), 16000, 4000)
    assert snr(narrow, torchaudio_resample(low, 4000, 16000)[: len(speech)]) > 100


def test_training_crops_skip_the_silent_ends(tmp_path):
    rng = np.random.default_rng(0)
    levels = np.repeat([1e-3, 0.1, 1e-3], [48000, 16000, 48000])
    soundfile.write(tmp_path / "a.flac", levels * rng.normal(size=len(levels)), 16000)

    def quietest_crop(config):
        np.random.seed(0)
        read = BWEPreprocessor(DEFAULTS | config, train=True)
        return min(read("a", {"speech": tmp_path / "a.flac"})["speech"].std() for _ in range(20))

    assert quietest_crop(PUBLISHED) > 0.08
    assert quietest_crop(PUBLISHED | {"trim_silence_db": None}) < 0.002


def test_the_published_start_leaves_the_heads_alone():
    conf = PUBLISHED["generator_conf"] | {"width": 64, "blocks": 1}
    generator = GENERATORS.build("cisbwe", conf, 16000)
    for layer in generator.magnitude_in.conv, generator.lattice[0].phase_block.first[1]:
        assert layer.weight.std().item() == pytest.approx(0.02, rel=0.05)
        assert not layer.bias.any()
    assert generator.magnitude_out[1].bias.all()


def test_the_published_period_critic_matches_five_layers():
    conf = PUBLISHED["critics"][0]["conf"] | {"periods": [2], "max_channels": 16}
    (layers,) = CRITICS.build("mpd", conf)(torch.zeros(1, 1, 2 * 81 * 4))
    assert [x[0].numel() for x in layers] == [16 * 72, 16 * 24, 16 * 8, 16 * 8, 8]


@pytest.mark.parametrize("lattice", [True, False])
def test_only_the_lattice_joins_the_streams(lattice):
    conf = {"width": 8, "block": "convnext", "lattice": lattice}
    generator = GENERATORS.build("cisbwe", conf, 16000)
    magnitude, phase = torch.randn(2, 1, 5, 8)
    first, second = (generator.exchange(magnitude, x)[0] for x in (phase, 2 * phase))
    assert torch.equal(first, second) != lattice
    assert generator.lattice[0].gates.requires_grad == lattice
    assert not any("attention" in name for name in generator.state_dict())


def test_an_earlier_model_keeps_its_protocol():
    stored = {"task": "bwe", "format_version": 2, "generator": "ap_bwe"}
    stored |= {"degradation": "fixed_rate", "critics": [{"name": "mpd"}]}
    config = migrate(stored, "stored")
    assert config["degradation_conf"]["resampler"] == "soxr"
    assert config["generator_conf"]["norm_eps"] == torch.nn.LayerNorm(1).eps
    assert config["critics"][0]["conf"] == {"last_kernel": 2, "match_first_layer": True}
