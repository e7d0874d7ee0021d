"""format1.zip holds what release 0.1.0 wrote: three tiny packed models with their outputs,
and each task's dump of one utterance. It is never regenerated."""

import numpy as np
import pytest
import soundfile
import torch

from espnet_cisbwe import BandwidthExtender, SilentSpeechSynthesizer
from espnet_cisbwe.io.model_files import find_model
from espnet_cisbwe.tasks.bwe import BWETask
from support import ROOT, run, snr


@pytest.mark.parametrize("name", ["bwe_compact", "bwe_published"])
def test_extenders_give_what_they_gave(name):
    extended = BandwidthExtender.from_pretrained(f"{name}.zip")(*soundfile.read("a.flac"), 1914)
    assert snr(extended, np.load("outputs.npz")[name]) > 60


def test_a_fine_tune_takes_the_shape_of_its_starting_model():
    options = ["--config", str(ROOT / "conf/bwe/finetune.yaml"), "--fs", "16000"]
    options += ["--init_model", "bwe_compact.zip", "--generator_conf", "dropout=0.2"]
    args = BWETask.get_parser().parse_args(options)
    model = BWETask.build_model(args)
    start = find_model("bwe_compact.zip")
    assert args.generator_conf == start.config["generator_conf"] | {"dropout": 0.2}
    torch.testing.assert_close(model.generator.state_dict(), start.state_dict("generator."))


def test_the_silent_speech_model_gives_what_it_gave():
    model = SilentSpeechSynthesizer.from_pretrained("ssi_silent.zip", vocoder="griffin_lim")
    assert snr(model.transduce("a.npy", "a.npz").mel, np.load("outputs.npz")["ssi_silent"]) > 60


@pytest.mark.parametrize(("task", "config"), [("bwe", "compact.yaml"), ("ssi", "silent.yaml")])
def test_later_stages_accept_the_dump(task, config):
    options = f"--recipe mini/{task}1 --datadir {task} --dumpdir dumped --expdir exp"
    done = run(
        ROOT / "run.sh", *options.split(), "--train_config", config, "--stage=3", "--stop_stage=4"
    )
    assert "kept 3 of 3" in done.stdout
