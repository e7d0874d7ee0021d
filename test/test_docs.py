"""The documented commands still run."""

import re
import shlex
import sys

import pytest
import soundfile

from espnet_cisbwe.dsp.resample import resample
from espnet_cisbwe.io.kaldi import Utterance, write_data_dir
from support import ROOT, SPEECH, only_error, run, run_recipe

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("egs2/*/*/README.md")]
PAGES = sorted([*PAGES, *ROOT.glob("espnet_cisbwe/pretrained/*/README.md")])


def blocks(page, kinds):
    return re.findall(rf"^```({kinds})\n(.*?)^```", page.read_text(), re.S | re.M)


def name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "bash|python")], ids=name)
def test_examples_run(page, tmp_path):
    call = resample(soundfile.read(SPEECH / "cori_02.flac")[0][:24000], 16000, 8000)
    (tmp_path / "calls").mkdir()
    (tmp_path / "tools").symlink_to(ROOT / "tools")
    for file in "call.wav", "calls/a.wav":
        soundfile.write(tmp_path / file, call, 8000)
    soundfile.write(tmp_path / "call.pcm", call, 8000, "PCM_16", format="RAW")
    write_data_dir(tmp_path / "data/test", [Utterance(u, "s", "call.wav", "a test") for u in "ab"])
    for kind, code in blocks(page, "bash|python"):
        code = code.replace("tools/run ", "")
        run(*(("bash", "-e") if kind == "bash" else (sys.executable,)), "-c", code, cwd=tmp_path)


def recipe_options():
    for page in PAGES:
        for _, code in blocks(page, "sh"):
            for found in re.findall(r"\./run\.sh(.*)", code.replace("\\\n", " ")):
                yield found.split("#")[0].strip()


@pytest.mark.parametrize("options", sorted(set(recipe_options())))
def test_recipe_commands_get_as_far_as_needing_data(options, tmp_path):
    options = options.replace("rig.yaml", "small.yaml")  # The reader writes that one.
    options = re.sub(r"--inference_model \S+/\S+", "--inference_model bundled", options)
    words = [*shlex.split(options), "--stage", 3, "--stop_stage", 3]
    done = run_recipe(tmp_path, *words, succeeds=False, cwd=ROOT, NOISE=SPEECH, ROOM=SPEECH)
    assert only_error(done.stderr).endswith("run with --stage 1")


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_architecture_diagram_matches_the_imports():
    ((_, diagram),) = blocks(ROOT / "docs/architecture.md", "mermaid")
    arrows = re.findall(r"^ +(\w+).* --> (.*)$", diagram, re.M)
    drawn = {name: set(targets.split(" & ")) for name, targets in arrows}

    def reachable(name):
        return set().union(*({target} | reachable(target) for target in drawn.get(name, ())))

    packages = [path.parent for path in ROOT.glob("espnet_cisbwe/*/__init__.py")]
    names = {package.name for package in packages}
    for folder in [*packages, ROOT / "local"]:
        source = "".join(path.read_text() for path in folder.rglob("*.py"))
        imported = set(re.findall(r"(?:from|import) espnet_cisbwe\.(\w+)", source)) & names
        assert drawn.get(folder.name, set()) <= imported - {folder.name} <= reachable(folder.name)
