"""ESPnet's own commands, unmodified, with our classes."""

import importlib
import sys
from pathlib import Path

import espnet2.tasks
import numpy as np
import pytest
import soundfile
import torch
import yaml

from espnet_cisbwe import BandwidthExtender
from espnet_cisbwe.bin import infer
from espnet_cisbwe.dsp.resample import resample
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.kaldi import read_table, write_table
from espnet_cisbwe.io.model_files import find_model
from espnet_cisbwe.metrics.recognisers import load_recogniser
from espnet_cisbwe.plugins import AUDIO_TASKS, register
from espnet_cisbwe.plugins.discriminators import ChaosDiscriminator
from espnet_cisbwe.plugins.frontend import ExtendingFrontend
from support import SPEECH, run

COMMON = {
    "token_list": ["<blank>", "<unk>", "a", "b", "<sos/eos>"],
    "token_type": "char",
    "max_epoch": 1,
    "batch_type": "unsorted",
    "batch_size": 2,
    "num_att_plot": 0,
    "num_workers": 0,
    "use_matplotlib": False,
    "use_tensorboard": False,
}


def train(module, folder, fs, config):
    """Take two steps on four utterances, and return the checkpoint."""
    paths = {}
    for source in sorted(SPEECH.glob("*.flac"))[:4]:
        paths[source.stem] = folder / f"{source.stem}.wav"
        one_second = soundfile.read(source)[0][:16000]
        soundfile.write(paths[source.stem], resample(one_second, 16000, fs), fs)
    write_table(folder / "wav.scp", paths)
    write_table(folder / "text", dict.fromkeys(paths, "abba"))
    (folder / "c.yaml").write_text(yaml.safe_dump(COMMON | config))
    words = ["--config", "c.yaml", "--output_dir", "exp"]
    for name in "train", "valid":
        words += [f"--{name}_shape_file", "text"]
        for table in "wav.scp,speech,sound", "text,text,text":
            words += [f"--{name}_data_path_and_name_and_type", table]
    run("cisbwe-python", "-m", f"espnet2.bin.{module}", *words, cwd=folder)
    return torch.load(folder / "exp/checkpoint.pth")


def train_recogniser(folder, freeze):
    """Train a tiny ASR model, and return how far each of its extender's tensors has moved."""
    config = {
        "frontend": "cisbwe",
        "frontend_conf": {"fs": "8k", "n_fft": 256, "freeze": freeze},
        "encoder": "rnn",
        "encoder_conf": {"num_layers": 1, "hidden_size": 8, "output_size": 8},
        "model_conf": {"ctc_weight": 1.0},
        "init": "xavier_uniform",
        "optim": "adam",
        "optim_conf": {"lr": 1e-4},
        "best_model_criterion": [["valid", "loss", "min"]],
    }
    trained = train("asr_train", folder, 8000, config)["model"]
    start = find_model().state_dict("generator.")
    start = {name: x for name, x in start.items() if not name.startswith("listener.")}
    return np.array(
        [(trained[f"frontend.generator.{name}"] - start[name]).abs().max() for name in start]
    )


def test_asr_trains_an_extender_that_is_not_frozen(tmp_path):
    moved = train_recogniser(tmp_path, freeze=False)
    assert moved.max() < 1e-3  # Two steps of Adam can go no further; `init` would have.
    assert np.mean(moved > 0) > 0.9


def test_asr_leaves_a_frozen_extender_and_decodes_through_it(speech, tmp_path):
    assert train_recogniser(tmp_path, freeze=True).max() == 0

    # Two steps teach no words, so the output layer is made to favour one letter.
    checkpoint = tmp_path / "exp/1epoch.pth"
    state = torch.load(checkpoint)
    state["ctc.ctc_lo.bias"][COMMON["token_list"].index("b")] = 50
    torch.save(state, checkpoint)

    words = ["--asr_train_config", "exp/config.yaml", "--asr_model_file", checkpoint]
    words += ["--data_path_and_name_and_type", "wav.scp,speech,sound", "--output_dir", "out"]
    words += ["--beam_size", 1, "--ctc_weight", 1, "--maxlenratio", -3]
    run("cisbwe-python", "-m", "espnet2.bin.asr_inference", *words, cwd=tmp_path)
    assert list(read_table(tmp_path / "out/1best_recog/text").values()) == ["b"] * 4

    register()
    recognise = load_recogniser(str(tmp_path / "exp"), "en")
    assert recognise(speech[:4000], 16000) == "b"


def test_vits_trains_against_the_chaos_critics_and_its_speech_is_lifted(tmp_path):
    generator = {
        "hidden_channels": 4,
        "text_encoder_blocks": 1,
        "decoder_channels": 16,
        "segment_size": 8,
    }
    generator |= {"posterior_encoder_layers": 1, "flow_flows": 1, "flow_layers": 1}
    # With the other losses off, only the critics can teach the decoder anything.
    tts = {"generator_params": generator, "discriminator_type": "chaos"}
    tts |= {"lambda_mel": 0, "lambda_kl": 0, "lambda_dur": 0}
    config = {
        "tts": "vits",
        "tts_conf": tts,
        "feats_extract": "linear_spectrogram",
        "normalize": None,
    }
    config |= {
        "feats_extract_conf": {"n_fft": 1024, "hop_length": 256},
        "optim": "adam",
        "optim2": "adam",
    }
    checkpoint = train("gan_tts_train", tmp_path, 22050, config)
    saved = yaml.safe_load((tmp_path / "exp/config.yaml").read_text())
    assert saved["tts_conf"]["discriminator_params"]["mrld"]["batch_norm"] is False
    for optimiser in checkpoint["optimizers"]:
        sizes = torch.stack([state["exp_avg"].norm() for state in optimiser["state"].values()])
        assert sizes.isfinite().all() and (sizes > 0).sum() > 50

    words = [
        "--train_config",
        "exp/config.yaml",
        "--model_file",
        "exp/1epoch.pth",
        "--output_dir",
        "out",
    ]
    words += ["--data_path_and_name_and_type", "text,text,text"]
    run("cisbwe-python", "-m", "espnet2.bin.tts_inference", *words, cwd=tmp_path)
    assert infer.main([str(tmp_path / "out/wav"), "-o", str(tmp_path / "lifted")]) == 0
    lifted = [soundfile.info(path) for path in (tmp_path / "lifted").iterdir()]
    assert [file.samplerate for file in lifted] == [48000] * 4
    assert all(file.frames > 0 for file in lifted)

    register()
    from espnet2.bin.tts_inference import Text2Speech

    speak = Text2Speech(tmp_path / "exp/config.yaml", tmp_path / "exp/1epoch.pth")
    wave = speak("abba")["wav"].numpy()
    extended = BandwidthExtender.from_pretrained()(wave, speak.fs)
    assert len(extended) == round(len(wave) * 48000 / 22050) > 0


def test_only_cisbwe_python_registers_and_its_spawned_workers_do_too(tmp_path):
    (tmp_path / "script.py").write_text(
        "import multiprocessing, espnet_cisbwe.plugins\n"
        "def offered():\n"
        "    from espnet2.gan_tts.jets.jets import AVAILABLE_DISCRIMINATORS\n"
        "    return 'chaos' in AVAILABLE_DISCRIMINATORS\n"
        "if __name__ == '__main__':\n"
        "    with multiprocessing.get_context('spawn').Pool(1) as pool:\n"
        "        print(pool.apply(offered))\n"
    )
    for python, expected in ("cisbwe-python", "True"), (sys.executable, "False"):
        assert run(python, tmp_path / "script.py").stdout.split()[-1] == expected


def test_jets_takes_the_chaos_critics_beside_its_own():
    register()
    from espnet2.gan_tts.jets.jets import JETS

    jets = JETS(
        5,
        80,
        discriminator_type="chaos_and_hifigan",
        discriminator_params={"periods": [2], "scales": 1},
    )
    wave = torch.randn(1, 1, 2048, requires_grad=True)
    verdicts = jets.discriminator(wave)
    jets.generator_adv_loss(verdicts[:10]).backward()
    assert len(verdicts) == 12 and wave.grad.isfinite().all() and wave.grad.any()


@pytest.mark.parametrize(
    "conf", [{"n_fft": 512}, {"win_length": 200, "hop_length": 80, "n_mels": 23}]
)
def test_a_stock_frontend_conf_gives_as_many_frames_as_before(conf, speech):
    from espnet2.asr.frontend.default import DefaultFrontend

    batch = torch.tensor(resample(speech[:8000], 16000, 8000)).expand(2, -1)
    lengths = torch.tensor([4000, 3001])
    stock, stock_lengths = DefaultFrontend(fs="8k", **conf)(batch, lengths)
    ours, our_lengths = ExtendingFrontend(fs="8k", **conf)(batch, lengths)
    assert ours.shape == stock.shape and torch.equal(our_lengths, stock_lengths)


@pytest.mark.parametrize("part", [ExtendingFrontend, ChaosDiscriminator])
def test_a_misspelt_key_is_named(part):
    with pytest.raises(InputError, match="n_ftt"):
        part(n_ftt=512)


def test_no_task_with_a_frontend_is_left_out():
    sources = Path(espnet2.tasks.__file__).parent.glob("*.py")
    having = {path.stem for path in sources if " frontend_choices," in path.read_text()}
    assert "spk" in having and having - {"mt"} <= set(AUDIO_TASKS)  # That one's takes text.


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("asr_transducer", "ASRTransducerTask"),
        ("s2t", "S2TTask"),
        ("st", "STTask"),
        ("slu", "SLUTask"),
        ("spk", "SpeakerTask"),
    ],
)
def test_other_tasks_build_the_frontend_and_record_its_extender(module, name):
    register()
    task = getattr(importlib.import_module(f"espnet2.tasks.{module}"), name)
    args = task.get_parser().parse_args(["--frontend", "cisbwe", "--frontend_conf", "n_fft=256"])
    special = ["<sos>", "<eos>", "<sop>", "<na>"]
    args.token_list = [*COMMON["token_list"], *special]
    args.src_token_list = COMMON["token_list"]
    args.spk_num = 2
    if module == "asr_transducer":
        args.encoder_conf = {
            "body_conf": [{"block_type": "conv1d", "output_size": 8, "kernel_size": 1}]
        }
    if module == "spk":
        args.encoder_conf = {"ndim": 64}
    if module == "s2t":
        args.model_conf |= {"ctc_weight": 1.0}
    if module == "st":
        args.model_conf |= {"asr_weight": 0.0}
    assert isinstance(task.build_model(args).frontend, ExtendingFrontend)
    assert args.frontend_conf["extender"]["generator"] == find_model().config["generator"]
