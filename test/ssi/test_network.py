import numpy as np
import pytest
import torch

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.config import read_config
from espnet_cisbwe.ssi.encoders.emg import RelativeTransformerLayer
from espnet_cisbwe.ssi.encoders.emg_convolutional import EmgConvolutional
from espnet_cisbwe.ssi.encoders.emg_dilated import EmgDilated, band_features
from espnet_cisbwe.ssi.encoders.lips import LipBranchformer
from espnet_cisbwe.ssi.encoders.lips_dilated import LipDilated
from espnet_cisbwe.ssi.espnet_model import SSIModel
from espnet_cisbwe.ssi.network import SilentSpeechNetwork
from published import stand_in_weights
from support import ROOT

MINI = read_config(ROOT / "conf/ssi/small.yaml") | {
    "video_conf": {"fps": 30, "size": 24},
    "emg_encoder_conf": {"width": 64, "block_widths": [16, 32, 64], "layers": 1, "hidden": 128},
    "video_encoder_conf": {"width": 64, "layers": 1, "hidden": 128},
    "phones": ["sil", "a"],
}


def count(module):
    return sum(p.numel() for p in module.parameters())


def test_the_lip_encoder_matches_its_authors(shared, tmp_path):
    state = stand_in_weights(shared, "lip_encoder") | {
        "decoder.x": torch.ones(1),
        "ctc.x": torch.ones(1),
    }
    torch.save(state, tmp_path / "model.pth")
    encoder = LipBranchformer(88).eval()
    vectors = np.load(shared / "compat/lip_encoder_io.npz")
    encoder.load_published(tmp_path / "model.pth")
    x = (torch.tensor(vectors["frames"])[None] / 250 - 0.421) / 0.165
    with torch.no_grad():
        np.testing.assert_allclose(encoder.frontend(x[None])[0].T, vectors["frontend"], atol=1e-4)
        np.testing.assert_allclose(encoder(x, torch.tensor([12]))[0], vectors["encoder"], atol=1e-4)
    with pytest.raises(InputError, match="tailored: False"):
        LipBranchformer(88, tailored=True).load_published(tmp_path / "model.pth")
    torch.save({k: v for k, v in state.items() if "macaron" not in k}, tmp_path / "model.pth")
    with pytest.raises(InputError, match="72 tensors differ"):
        encoder.load_published(tmp_path / "model.pth")


def test_published_sizes():
    assert count(LipBranchformer(88).encoder) == 40_019_248
    assert count(LipBranchformer(88, tailored=True).encoder) == 30_612_480
    gaddy = SilentSpeechNetwork({"emg_encoder": "emg_transformer", "phones": ["x"] * 48})
    assert count(gaddy) == pytest.approx(54.19e6, abs=5e3)


def test_relative_attention_equals_a_loop():
    layer = RelativeTransformerLayer(4, 1, 8, reach=2, dropout=0)
    x = torch.randn(7, 4)
    q, k, v = layer.projections(x).chunk(3, 1)
    rows = []
    for i in range(7):
        near = [j for j in range(7) if abs(j - i) <= 2]
        logits = torch.stack(
            [q[i] @ k[j] / 2 + q[i] @ layer.offsets[0, :, j - i + 2] for j in near]
        )
        rows.append(logits.softmax(0) @ v[near])
    hidden = layer.first_norm(x + layer.output(torch.stack(rows)))
    expected = layer.second_norm(hidden + layer.feed_forward(hidden))
    torch.testing.assert_close(layer(x[None], torch.tensor([7]))[0], expected)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"video_alignment": "before"},
        {"emg_encoder": "emg_convolutional", "emg_encoder_conf": {"width": 16, "layers": 1}},
        {"emg_encoder": "emg_dilated", "emg_encoder_conf": {}},
        {"video_encoder": "lip_dilated", "video_encoder_conf": {}},
        {"emg_encoder": "emg_transformer", "emg_encoder_conf": {"width": 16, "hidden": 8}},
        {
            "emg_encoder_conf": {
                "width": 16,
                "block_widths": [8] * 4,
                "spectrum_size": 32,
                "layers": 1,
                "hidden": 8,
            }
        },
    ],
)
def test_padding_never_changes_a_result(changes):
    network = SilentSpeechNetwork(MINI | changes).eval()
    emg = torch.randn(2, 320, 8)
    video = 255 * torch.rand(2, 14, 22, 22)
    frames = torch.tensor([40, 23])
    streams = {"emg": (emg, 8 * frames), "video": (video, torch.tensor([14, 8]))}
    alone = {name: (x[1:, : n[1]], n[1:]) for name, (x, n) in streams.items()}
    torch.testing.assert_close(
        network(streams, frames).mel[1, :23], network(alone, frames[1:]).mel[0]
    )


def test_takes_laid_end_to_end_come_back_in_their_places():
    encoder = EmgConvolutional(
        2, width=8, block_widths=[4] * 4, filters=2, layers=1, kernel=3
    ).eval()
    emg = torch.randn(3, 8 * 61, 2)
    frames = torch.tensor([45, 61, 50])
    together = encoder(emg, frames)
    for row, found, count in zip(emg, together, frames, strict=True):
        alone = encoder(row[None, : 8 * count], count[None])[0]
        # Neighbours are heard for a few frames at each end.
        torch.testing.assert_close(found[16 : count - 16], alone[16:-16])


def test_band_features_find_a_tone_and_the_channels_that_share_it():
    tone = torch.sin(2 * torch.pi * torch.arange(320) * 8 / 32)
    noise = torch.randn(320, generator=torch.Generator().manual_seed(0))
    features = band_features(torch.stack([tone, -2 * tone, noise], dim=1))[1:-1].mean(0)
    assert features[:, 0].argmax() == 2
    first_power, second_power, _, opposed, unrelated, _ = features[2]
    assert second_power - first_power == pytest.approx(np.log(4), abs=0.01)
    assert opposed == pytest.approx(-1, abs=0.01)
    assert abs(unrelated) < 0.4


def test_the_dilated_lip_encoder_ignores_the_lighting():
    encoder = LipDilated(22).eval()
    video = torch.randn(1, 9, 22, 22)
    frames = torch.tensor([9])
    torch.testing.assert_close(
        encoder(2 * video + 1, frames), encoder(video, frames), atol=0.01, rtol=0
    )
    assert encoder(0 * video, frames).isfinite().all()


def test_the_dilated_emg_encoder_reads_a_frame_alike_wherever_its_step_begins():
    encoder = EmgDilated(2, dilations=[1]).eval()
    emg = torch.randn(1, 8 * 48, 2)
    whole = encoder(emg, torch.tensor([48]))
    later = encoder(emg[:, 8:], torch.tensor([47]))
    torch.testing.assert_close(later[:, 16:32], whole[:, 17:33], atol=1e-4, rtol=0)


def test_video_does_not_drift_over_a_minute():
    network = SilentSpeechNetwork(MINI | {"emg_encoder": None}).eval()
    network.encoders["video"].forward = lambda x, _: x[:, :, 0, :1]
    numbered = torch.arange(1800.0).view(1, -1, 1, 1)
    shown = network._encode("video", numbered, torch.tensor([1800]), torch.tensor([5168]))
    expected = np.floor(np.arange(5168) * 30 / 86.1328125)
    np.testing.assert_allclose(250 * (0.165 * shown.flatten() + 0.421), expected, atol=0.01)


def test_training_drops_either_stream_but_never_both():
    torch.manual_seed(0)
    present = SSIModel(SilentSpeechNetwork(MINI), stream_dropout=0.2)._draw_present(
        torch.ones(5000)
    )
    assert (present["emg"] | present["video"]).all()
    assert [kept.float().mean() for kept in present.values()] == pytest.approx([0.8, 0.8], abs=0.02)
