"""Stand-ins for the published checkpoints, in their own file formats."""

import runpy
import shutil

import torch

from support import ROOT


def stand_in_weights(shared, name):
    make = runpy.run_path(str(shared / "compat/seeded_weights.py"))["seeded_state_dict"]
    return make(shared / f"compat/{name}_shapes.json")


def write_hiftnet(shared, parent):
    folder = parent / "cp_hifigan"
    folder.mkdir()
    shutil.copy(ROOT / "test/hiftnet_config.json", folder / "config.json")
    (folder / "g_00000001").write_text("an older checkpoint, which is never opened")
    torch.save({"generator": stand_in_weights(shared, "hiftnet")}, folder / "g_00000002")
    return folder
