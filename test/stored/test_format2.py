"""format2_adaptive.zip holds a tiny adaptive extender with random weights, as release 0.3.0
saved it, and its output for format 1's a.flac. It is never regenerated."""

import shutil
from pathlib import Path

import numpy as np
import soundfile

from espnet_cisbwe import BandwidthExtender
from support import snr


def test_an_adaptive_extender_without_a_bass_gives_what_it_gave():
    shutil.unpack_archive(Path(__file__).with_name("format2_adaptive.zip"), "adaptive")
    extended = BandwidthExtender.from_pretrained("adaptive")(*soundfile.read("a.flac"), 1914)
    assert snr(extended, np.load("adaptive/output.npy")) > 60
