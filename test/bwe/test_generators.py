import pytest
import torch

from espnet_cisbwe.bwe.generators import GENERATORS
from espnet_cisbwe.bwe.generators.lattice import LatticeBlock
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.layers.attention import LocalAttention
from espnet_cisbwe.layers.history import History
from espnet_cisbwe.layers.linear import Linear
from espnet_cisbwe.layers.stft import CentredSTFT
from support import snr


@pytest.mark.parametrize(("name", "count"), [("cisbwe", 31_810_571), ("ap_bwe", 29_760_515)])
def test_published_sizes(name, count):
    with torch.device("meta"):
        assert sum(p.numel() for p in GENERATORS.build(name, {}, 16000).parameters()) == count


def test_the_lattice_follows_its_equations():
    blocks = iter([lambda x, _: x.sin(), lambda x, _: x.tanh()])
    lattice = LatticeBlock(lambda: next(blocks))
    a1, a2, b1, b2 = lattice.gates.data = torch.tensor([0.1, 0.2, 0.3, 0.4])
    m, p = torch.randn(2, 1, 5, 3)
    p2, m2 = p.sin() + a2 * m, (m + a1 * p.sin()).tanh()
    torch.testing.assert_close(lattice(m, p), (m2 + b1 * p2, p2 + b2 * m2))


@pytest.mark.parametrize("frames", [3, 8, 9, 30])
@pytest.mark.parametrize("causal", [False, True])
def test_attention_equals_a_masked_full_one(frames, causal):
    ours, full = LocalAttention(8, 2, span=7), torch.nn.MultiheadAttention(8, 2, batch_first=True)
    full.in_proj_weight.data = torch.cat([ours.query.weight, ours.key_value.weight])
    full.in_proj_bias.data = torch.cat([ours.query.bias, ours.key_value.bias])
    full.out_proj = ours.output
    x = torch.randn(2, frames + 7 * causal, 8)
    ahead = torch.arange(x.shape[1]) - torch.arange(x.shape[1])[:, None]
    expected = full(x, x, x, attn_mask=(ahead < -7) | (ahead > 7 * (not causal)))[0]
    found = ours(x, History() if causal else None)
    torch.testing.assert_close(found[:, -frames:], expected[:, -frames:])


def test_the_fast_linear_layer_is_a_linear_layer():
    layer, x = Linear(512, 1024), torch.randn(8, 101, 512, requires_grad=True)
    outputs = layer(x), torch.nn.functional.linear(x, layer.weight, layer.bias)
    gradients = (torch.autograd.grad(y.square().mean(), [x, layer.weight]) for y in outputs)
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(*gradients)


def test_stft_equals_torchs():
    stft, wave, window = CentredSTFT(1024, 80, 320), torch.randn(2, 4321), torch.hann_window(320)
    expected = torch.stft(wave, 1024, 80, 320, window, pad_mode="constant", return_complex=True)
    assert snr(torch.complex(*stft(wave).unbind(2)), expected.mT) > 100
    spectra = torch.randn_like(stft(wave))
    expected = torch.istft(torch.complex(*spectra.unbind(2)).mT, 1024, 80, 320, window, length=4321)
    assert snr(stft.inverse(spectra, 4321), expected) > 100


def compact():
    return GENERATORS.build("cisbwe_compact", {"formants": True}, 48000).eval()


def test_the_compact_generator_looks_no_further_ahead_than_it_says():
    generator, wave = compact(), torch.randn(1, 20480)
    changed = torch.cat([wave[:, :10240], torch.randn(1, 10240)], 1)
    first, second = (generator(x, torch.tensor([4000.0])).wave for x in (wave, changed))
    first_difference = int(((first - second).abs() > 1e-5).nonzero()[0, 1])
    assert 10240 - generator.look_ahead <= first_difference < 10240
    assert generator.look_ahead + generator.hop < 0.1 * 48000


def test_the_compact_generator_forgets_the_distant_past():
    generator, wave = compact(), torch.randn(1, 153600)
    louder = torch.cat([100 * wave[:, :5120], wave[:, 5120:]], 1)
    first, second = (generator(x, torch.tensor([4000.0])).wave.detach() for x in (wave, louder))
    assert snr(first[:, -10000:], second[:, -10000:]) > 100


def test_a_misspelt_setting_is_named():
    with pytest.raises(InputError, match=r"'widht'.*width"):
        GENERATORS.build("cisbwe", {"widht": 8}, 16000)
