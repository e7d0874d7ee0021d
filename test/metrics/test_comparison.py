from espnet_cisbwe.bin import compare
from espnet_cisbwe.metrics.comparison import write_training_list
from espnet_cisbwe.metrics.report import TestSetReport, write_reports
from support import only_error


def make_experiment(folder, trained_on, note="Same.", **sets):
    """Each set maps the id of an utterance to its output's LSD."""
    reports = {
        name: TestSetReport(
            {
                key: {"input": {"lsd": (9, 1)}, "output": {"lsd": (lsd, 1)}}
                for key, lsd in found.items()
            }
        )
        for name, found in sets.items()
    }
    write_reports(folder, reports, [note])
    if trained_on:
        write_training_list(folder, trained_on)
    return str(folder)


def test_experiments_on_the_same_data_get_no_caveat(tmp_path, capsys):
    first = make_experiment(tmp_path / "a", "xy", test={"u": 1})
    second = make_experiment(tmp_path / "b", "yx", test={"u": 3})
    assert compare.main([first, second]) == 0
    assert capsys.readouterr().out.startswith("- Same.\n\n## test: 1 utterance\n\n|")


def test_different_data_is_pointed_out(tmp_path, capsys):
    folders = [
        make_experiment(tmp_path / "a", "xyz", test={"u": 1, "v": 100}),
        make_experiment(tmp_path / "b", "xy", "Other.", test={"u": 3}, test_more={"w": 1}),
        make_experiment(tmp_path / "c", None, test={"u": 2}),
    ]
    assert compare.main(folders) == 0
    text = capsys.readouterr().out
    assert "trained on different utterances: 3 in a, 2 in b, with 2 in common" in text
    assert "no list of the training utterances of c" in text
    assert "tested on different utterances: 2 in a, 1 in b, 1 in c" in text
    assert "test_more is left out" in text and "- a, c: Same.\n- b: Other.\n" in text
    assert "| a | 1.000 |" in text and "| b - a | +2.000 |" in text


def test_experiments_that_share_nothing_are_refused(tmp_path, capsys):
    folders = [make_experiment(tmp_path / name, "x", test={name: 1}) for name in "ab"]
    assert compare.main(folders) == 1
    assert "share no test utterances" in only_error(capsys.readouterr().err)
