import os
import shutil
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    """Run each test in a folder that holds the contents of format1.zip."""
    shutil.unpack_archive(Path(__file__).with_name("format1.zip"), tmp_path)
    monkeypatch.chdir(tmp_path)
    for source in tmp_path.glob("a.*"):
        os.utime(source, (0, 0))  # A dump remembers when its sources last changed.
