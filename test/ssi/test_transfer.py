import pytest
import torch

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.migrations import FORMAT_VERSION
from espnet_cisbwe.io.model_files import ModelFiles
from espnet_cisbwe.ssi.network import SilentSpeechNetwork
from espnet_cisbwe.ssi.transfer import transfer

EMG = {
    "task": "ssi",
    "format_version": FORMAT_VERSION,
    "emg_encoder": "emg_dilated",
    "emg_encoder_conf": {"width": 8, "hidden": 8},
    "phones": ["sil", "a", "b"],
    "guided_mel": True,
}
LIPS = {"video_encoder": "lip_dilated", "video_conf": {"size": 24}}


@pytest.fixture
def start_from(tmp_path):
    """Train nothing, and return the earlier network, the new one, and the report."""

    def start(earlier_config, config):
        earlier = SilentSpeechNetwork(earlier_config).eval()
        earlier.mel_mean.fill_(-5)
        torch.save(earlier.state_dict(prefix="network."), tmp_path / "model.pth")
        network = SilentSpeechNetwork(config).eval()
        report = transfer(ModelFiles(earlier_config, tmp_path / "model.pth"), network, config)
        return earlier, network, report

    return start


def test_a_multimodal_model_begins_as_its_emg_model(start_from):
    earlier, network, report = start_from(EMG, EMG | LIPS)
    frames = torch.tensor([20])
    emg = {"emg": (torch.randn(1, 160, 8), 8 * frames)}
    video = {"video": (255 * torch.rand(1, 6, 22, 22), torch.tensor([6]))}
    torch.testing.assert_close(network(emg | video, frames)[:2], earlier(emg, frames)[:2])
    assert (network.mel_mean == -5).all()
    assert report.new == ["the video encoder", "the video projection"]
    assert not report.unused


def test_labels_are_matched_by_name(start_from):
    earlier, network, report = start_from(EMG, EMG | {"phones": ["sil", "b", "c"]})
    assert torch.equal(network.phone_head.weight[1], earlier.phone_head.weight[2])
    assert not any(torch.equal(network.phone_head.weight[2], w) for w in earlier.phone_head.weight)
    assert torch.equal(network.guided_mel.labels.weight[1], earlier.guided_mel.labels.weight[2])
    assert "the phone head (but for 1 of its labels)" in report.taken


def test_a_corpus_without_labels_takes_the_rest(start_from):
    _, _, report = start_from(EMG, EMG | {"phones": [], "units": ["_", "x", "y"]})
    assert str(report) == (
        "Taken: the EMG encoder, the mel head. Not supplied: the CTC head. "
        "Not used: its phone head, its guided mel step."
    )


def test_other_mels_need_a_new_head_even_of_the_same_size(start_from):
    _, network, report = start_from(EMG, EMG | {"mel_conf": {"fmax": 4000}})
    assert report.new == ["the mel head", "the guided mel step"]
    assert (network.mel_mean == 0).all()


def test_the_published_emg_encoders_share_their_resblocks(start_from):
    sizes = {"width": 8, "layers": 1, "hidden": 8}
    earlier, network, _ = start_from(
        EMG | {"emg_encoder": "emg_transformer", "emg_encoder_conf": sizes},
        EMG
        | {
            "emg_encoder": "emg_branchformer",
            "emg_encoder_conf": sizes | {"block_widths": [8] * 3},
        },
    )
    torch.testing.assert_close(
        network.encoders["emg"].frontend.state_dict(),
        earlier.encoders["emg"].frontend[0].state_dict(),
    )


def test_a_model_with_no_encoder_in_common_is_refused(start_from):
    with pytest.raises(InputError, match="no encoder that fits"):
        start_from(EMG, EMG | LIPS | {"emg_encoder": None})
