"""Stand-ins for the published checkpoints, in their own file formats."""

import json
import runpy

import torch

HIFTNET_CONFIG = {
    "upsample_rates": [8, 8],
    "upsample_kernel_sizes": [16, 16],
    "upsample_initial_channel": 512,
    "resblock_kernel_sizes": [3, 7, 11],
    "resblock_dilation_sizes": [[1, 3, 5]] * 3,
    "gen_istft_n_fft": 16,
    "gen_istft_hop_size": 4,
    "num_mels": 80,
    "n_fft": 1024,
    "hop_size": 256,
    "win_size": 1024,
    "sampling_rate": 22050,
    "fmin": 0,
    "fmax": 8000,
}


def stand_in_weights(shared, name):
    make = runpy.run_path(str(shared / "compat/seeded_weights.py"))["seeded_state_dict"]
    return make(shared / f"compat/{name}_shapes.json")


def write_hiftnet(shared, parent):
    (folder := parent / "cp_hifigan").mkdir()
    (folder / "config.json").write_text(json.dumps(HIFTNET_CONFIG))
    (folder / "g_00000001").write_text("an older checkpoint, which is never opened")
    torch.save({"generator": stand_in_weights(shared, "hiftnet")}, folder / "g_00000002")
    return folder
