import importlib.util
import threading
import time

from support import ROOT


def test_two_builds_at_once_install_once(tmp_path, monkeypatch):
    spec = importlib.util.spec_from_file_location("builder", ROOT / "tools/build_environment.py")
    builder, steps = importlib.util.module_from_spec(spec), []
    spec.loader.exec_module(builder)
    builder.ROOT, builder.VENV = tmp_path, tmp_path / ".venv"
    monkeypatch.setattr(builder.venv, "create", lambda folder, **_: folder.mkdir())
    monkeypatch.setattr(builder.subprocess, "run", lambda *_, **__: steps.append(time.sleep(0.05)))
    monkeypatch.setattr(builder.sys, "argv", ["build", "mark"])
    builds = [threading.Thread(target=builder.main) for _ in range(2)]
    for action in threading.Thread.start, threading.Thread.join:
        for build in builds:
            action(build)
    assert len(steps) == 3 and (tmp_path / ".venv/.built").read_text() == "mark"
