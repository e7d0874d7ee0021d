import base64
import io
import json
import re

import numpy as np
import pytest
import soundfile
from scipy import stats

from espnet_cisbwe.bin import listen
from espnet_cisbwe.dsp.resample import resample
from espnet_cisbwe.metrics import explanations
from espnet_cisbwe.metrics.extension import METRICS
from espnet_cisbwe.metrics.listening.key import read_key
from espnet_cisbwe.metrics.listening.pooling import crossed_mean
from espnet_cisbwe.metrics.verdicts import judge_change
from espnet_cisbwe.recipe.ssi.scoring import SSIScoring
from support import only_error


@pytest.fixture
def systems(tmp_path, speech, monkeypatch):
    """Two experiments and a plain folder, which differ in rate, level, length and format."""
    monkeypatch.chdir(tmp_path)
    layouts = {
        "exp/first/decode/test/output/{}.wav": (16000, 1.0, 4000),
        "exp/second/decode/test/output/{}.wav": (16000, 0.1, 4400),
        "theirs/{}.flac": (8000, 0.5, 4000),
    }
    for layout, (fs, gain, samples) in layouts.items():
        for index in range(8):
            path = tmp_path / layout.format(f"utterance{index}")
            path.parent.mkdir(parents=True, exist_ok=True)
            wave = gain * speech[8000 + 1000 * index :][:samples]
            soundfile.write(path, resample(wave, 16000, fs), fs)
    return ["exp/first", "exp/second", "rival=theirs"]


def send(path, key, choose, listener, saved="2030-01-01T00:00:00Z"):
    answers = {name: choose(trial) for name, trial in key.trials.items()}
    path.parent.mkdir(exist_ok=True)
    content = {"test": key.test, "listener": listener, "saved": saved, "answers": answers}
    path.write_text(json.dumps(content))


def test_nothing_in_the_page_but_the_sound_tells_the_systems_apart(systems, tmp_path):
    assert listen.main(["make", *systems, "-o", "t.html", "--utterances", "4"]) == 0
    html = (tmp_path / "t.html").read_text()
    clips = json.loads(re.search(r"const CLIPS = (.*);", html)[1])
    assert not re.search(r"exp/|rival|theirs|utterance\d", html)
    key = read_key(tmp_path / "t.key.json")
    assert key.pairs == [("first", "second"), ("first", "rival")]
    assert {trial.utterance[-1] for trial in key.trials.values()} == set("0246")
    listed = json.loads(re.search(r"const TRIALS = (.*);", html)[1])
    pairs = {name: names for name, names in listed.items() if len(names) == 2}
    assert list(clips) == sorted(clips) and all(names == sorted(names) for names in pairs.values())
    for names in pairs.values():
        wavs = [base64.b64decode(clips[name]) for name in names]
        headers = [re.sub(rb"crc32 \w+", b"", wav.split(b"data")[0]) for wav in wavs]
        assert headers[0] == headers[1] and b"may be synthetic" in headers[0]
        levels = [soundfile.read(io.BytesIO(wav))[0][:4000].std() for wav in wavs]
        assert levels[0] == pytest.approx(levels[1], rel=0.1)


def test_a_key_is_never_lost(systems, tmp_path, capsys):
    make = ["make", *systems, "-o", "t.html"]
    assert listen.main(make) == 0
    key = (tmp_path / "t.key.json").read_bytes()
    assert listen.main(make) == 0
    assert listen.main([*make, "--every_pair"]) == 1
    assert "belongs to another test" in only_error(capsys.readouterr().err)
    assert (tmp_path / "t.key.json").read_bytes() == key
    assert listen.main([*make, "--every_pair", "--overwrite"]) == 0
    assert len(read_key(tmp_path / "t.key.json").pairs) == 3


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("exp/first", "at least two"),
        ("exp/first exp/typo", "exp/typo is not a folder"),
        ("exp/first exp/first", "given twice"),
        ("exp/first exp", "no utterance has the same name"),
        ("exp/first theirs --test_set noisy", "tested on test; choose with --test_set"),
    ],
)
def test_a_test_that_cannot_be_made(systems, arguments, cause, capsys):
    assert listen.main(["make", *arguments.split(), "-o", "t.html"]) == 1
    assert cause in only_error(capsys.readouterr().err)


def test_pooling_counts_each_listener_once_and_refuses_other_tests(systems, tmp_path, capsys):
    listen.main(["make", *systems, "-o", "t.html"])
    key = read_key(tmp_path / "t.key.json")
    quality = {"first": 3, "second": 4, "rival": 3}

    def choose(trial):
        if len(trial.clips) == 1:
            return quality[next(iter(trial.clips.values()))]
        return next((clip for clip, system in trial.clips.items() if system == "second"), "same")

    for listener in "abc":
        send(tmp_path / f"sent/{listener}.json", key, choose, listener)
    send(tmp_path / "sent/z.json", key, lambda _: "unplayable", "a", saved="2029")
    assert listen.main(["pool", "t.key.json", "sent", "sent/b.json"]) == 0
    table = capsys.readouterr().out
    assert "3 listeners, 8 utterances" in table and "z.json is left out" in table
    assert "| second - first | +1.000 [+1.000, +1.000] | 24 | better |" in table
    assert "| rival against first | 0 | 24 | 0 | 0.500 [0.500, 0.500] | unclear |" in table

    send(tmp_path / "edited.json", key, lambda _: 6, "d")
    listen.main(["make", *systems, "-o", "other.html", "--kind", "ab"])
    for arguments, cause in [
        ("t.key.json edited.json", "edited"),
        ("other.key.json sent", "but this key is for"),
        ("sent/a.json sent/b.json", "not the key"),
        ("t.key.json t.key.json", "does not hold answers"),
        ("t.html sent", "name its key"),
    ]:
        assert listen.main(["pool", *arguments.split()]) == 1
        assert cause in only_error(capsys.readouterr().err)


def test_one_listener_gets_student_s_interval():
    ratings = np.array([1, 3, 4, 4, 5, 2, 3.0])
    expected = stats.ttest_1samp(ratings, 0).confidence_interval()
    assert crossed_mean(ratings[None])[1:3] == pytest.approx(expected)


@pytest.mark.parametrize(("listeners", "utterances"), [(3, 12), (20, 8)])
def test_the_interval_allows_for_harsh_listeners_and_hard_utterances(listeners, utterances):
    rng = np.random.default_rng(0)
    covered = []
    for _ in range(500):
        table = rng.normal(size=(listeners, 1)) + rng.normal(size=utterances)
        table += rng.normal(size=table.shape)
        table[rng.random(table.shape) < 0.1] = np.nan
        estimate = crossed_mean(table)
        covered.append(estimate.low <= 0 <= estimate.high)
    assert 0.93 < np.mean(covered) < 0.995


@pytest.mark.parametrize(
    ("metric", "before", "after", "count", "expected"),
    [
        ("wer", 0.5, 0.2, 3, "better"),
        ("wer", 0.5, 0.2, 2, "unclear"),
        ("level", -10, -2, 8, "better"),
        ("level", -2, 10, 8, "worse"),
        ("level", 10, 2, 8, "better"),
        ("level", -3, 3, 8, "unclear"),
    ],
)
def test_verdicts(metric, before, after, count, expected):
    assert judge_change(metric, [(before, 1)] * count, [(after, 1)] * count)[1] == expected


def test_few_utterances_must_pass_student_s_test():
    changes = [0.1, 0.2, 1.0, 1.1]
    change, verdict = judge_change("pesq", [(0, 1)] * 4, [(each, 1) for each in changes])
    assert change.low > 0 and stats.ttest_1samp(changes, 0).pvalue > 0.05
    assert verdict == "unclear"


def test_every_metric_is_explained_and_judged():
    for metric in {*METRICS, *SSIScoring.known_metrics}:
        assert explanations.METRICS[metric]
        assert judge_change(metric, [(1, 1)] * 6, [(2, 1)] * 6)[1] in ("better", "worse")
