import time

from espnet_cisbwe.recipe import progress


def test_the_jobs_parts_are_counted_while_they_run(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(progress, "_REPORT_SECONDS", 0.01)
    tallies = [tmp_path / name for name in "abc"]
    printed = ""
    deadline = time.monotonic() + 30
    with progress.reporting(tallies, 9):
        assert list(progress.tallied("xy", tallies[0])) == ["x", "y"]
        list(progress.tallied("z", tallies[1]))
        while "3 of 9 done" not in printed and time.monotonic() < deadline:
            time.sleep(0.01)
            printed += capsys.readouterr().out
    assert "3 of 9 done" in printed and not list(tmp_path.iterdir())
