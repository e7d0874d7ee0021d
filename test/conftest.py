import os
from pathlib import Path

import pytest
from hypothesis import settings

from espnet_cisbwe import BandwidthExtender
from espnet_cisbwe.io.audio import open_audio
from support import ROOT, SPEECH

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    folder = Path(os.environ.get("CISBWE_SHARED", ROOT.parent / "shared")).absolute()
    if not (folder / "data").is_dir():
        pytest.skip(f"needs real data in {folder}; set CISBWE_SHARED")
    return folder


@pytest.fixture(scope="session")
def speech():
    """A synthetic sentence at 16 kHz."""
    return open_audio(SPEECH / "cori_02.flac").mono()


@pytest.fixture(scope="session")
def real_speech(shared):
    """A training speaker's sentence at 48 kHz."""
    return open_audio(min((shared / "data/vctk/wav48_silence_trimmed/p226").iterdir())).mono()


@pytest.fixture(scope="session")
def extender():
    return BandwidthExtender.from_pretrained()
