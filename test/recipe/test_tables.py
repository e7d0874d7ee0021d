import shlex

import numpy as np
import pytest
from scipy import stats

from espnet_cisbwe.bin import table
from espnet_cisbwe.bin.stage import parse_run
from espnet_cisbwe.metrics.report import TestSetReport, write_reports
from espnet_cisbwe.metrics.scores import pool
from espnet_cisbwe.metrics.seeds import pool_seeds
from espnet_cisbwe.recipe.fingerprints import fingerprint
from support import ROOT, only_error

DESIGN = "title: T\nrecipe: mini/bwe1\nsettings: {s: {}}\n"


def run_table(path, *options):
    words = ["--recipes", ROOT / "egs2", "--table", path, *options]
    return table.main([str(word) for word in words])


@pytest.mark.parametrize("path", sorted(ROOT.glob("conf/tables/*.yaml")), ids=lambda p: p.stem)
def test_each_training_of_a_shipped_table_is_another(path, capsys):
    assert run_table(path, "--dry_run", "true") == 0
    trainings = {}
    folders = []
    first_stages = []
    for line in capsys.readouterr().out.splitlines():
        script, *words = shlex.split(line)
        recipe = script.removesuffix("/run.sh")
        run = parse_run(recipe[-4:-1], ["--recipe_dir", recipe, *words])
        trainings.setdefault(run.experiment, set()).add(fingerprint(run.config))
        folders.append(run.evaluation)
        first_stages.append(run.options.stage)
    assert first_stages == [1] + [2] * (len(folders) - 1)
    assert len(set(folders)) == len(folders)
    assert len(set().union(*trainings.values())) == len(trainings)
    row = next(line for line in (ROOT / "docs/reproducing.md").open() if f"`{path.name}` |" in line)
    assert row.endswith(f"| {len(trainings)} |\n")


def test_seeds_alone_give_welchs_interval():
    after, before = [1.0, 1.3, 1.1], [0.5, 0.55, 0.9, 0.6]
    estimate = pool_seeds(*([[(value, 1)] * 5 for value in seeds] for seeds in (after, before)))
    expected = stats.ttest_ind(after, before, equal_var=False).confidence_interval()
    assert (estimate.low, estimate.high) == pytest.approx(expected)


def test_one_seed_gives_the_bootstrap():
    run = [(value, 1) for value in np.random.default_rng(0).normal(size=20)] + ["missing"]
    assert pool_seeds([run]) == pytest.approx(pool(run))


def test_the_table_averages_seeds_and_pairs_each_model_with_its_rival(tmp_path):
    means = {"a": (1, 3), "b": (4, 6), "c": (9, 9)}
    for model, values in means.items():
        for seed, value in enumerate(values):
            scores = {"input": {"lsd": (7, 1)}, "output": {"lsd": (value, 1)}}
            folder = tmp_path / f"bwe_{model}_s_seed{seed}/scores"
            write_reports(folder, {"test": TestSetReport({"u": scores})}, [])
    models = "seeds: [0, 1]\nmodels: {a: {}, b: {}, c: {against: b}}"
    (tmp_path / "t.yaml").write_text(DESIGN + models)
    assert run_table(tmp_path / "t.yaml", "--table_only", "true", "--expdir", tmp_path) == 0
    text = (tmp_path / "t.md").read_text()
    for row in "*input* | 7.000", "a | 2.000", "b - a | +3.000", "c - b | +4.000":
        assert f"\n| {row}" in text


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("model: {a: {}}", "'model'"),
        ("models: {a: conf/bwe/mini.yaml}", "write it as {option: value}"),
        ("models: {a/b: {}}", "cannot name a folder"),
        ("models: {a: {against: z}}", "z, which is no model"),
        ("models: {a: {snr: [0, 5]}}", "as on the command line"),
        ("models: {a: {}}\nseeds: 3", "seeds is 3"),
    ],
)
def test_a_mistake_in_a_table_is_named(lines, cause, tmp_path, capsys):
    (tmp_path / "t.yaml").write_text(DESIGN + lines)
    assert run_table(tmp_path / "t.yaml") == 1
    assert cause in only_error(capsys.readouterr().err)
