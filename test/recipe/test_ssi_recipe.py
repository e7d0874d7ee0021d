import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from safetensors.numpy import load_file

from espnet_cisbwe import SilentSpeechSynthesizer
from espnet_cisbwe.bin import compare, infer
from espnet_cisbwe.bin.stage import parse_run
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.inference import synthesizer as synthesis
from espnet_cisbwe.io.kaldi import read_table, write_table
from espnet_cisbwe.io.model_files import find_model
from espnet_cisbwe.metrics.listening.key import read_key
from espnet_cisbwe.recipe.ssi.scoring import SSIScoring
from espnet_cisbwe.ssi.phones import phone_list
from espnet_cisbwe.vocoder.choices import VOCODERS
from espnet_cisbwe.vocoder.mel import Mel
from espnet_cisbwe.vocoder.recordings import Recording
from published import write_hiftnet
from support import ROOT, files_in, only_error, run, run_recipe

pytestmark = pytest.mark.xdist_group("ssi_recipe")
QUICK = ["--recipe", "mini/ssi1", "--tag", "t", "--local_data_opts", "--sentences 20"]
QUICK += ["--train_args", "--max_epoch 10 --batch_size 4"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recipe") / 'l\'été "$HOME"'
    brief = "--max_epoch 1 --num_iters_per_epoch 2"
    run_recipe(folder, *QUICK, "--finetune_vocoder", "true", "--vocoder_args", brief)
    return folder


@pytest.fixture(scope="module")
def take(folder):
    """A test take's raw files, without their suffix."""
    return folder / "data/simulated" / min(read_table(folder / "data/test_silent/text"))


@pytest.fixture(scope="module")
def synthesizer(folder):
    return SilentSpeechSynthesizer.from_pretrained(
        folder / "exp/ssi_t/ssi_t.zip", vocoder="griffin_lim"
    )


def test_the_model_beats_the_baseline(folder, capsys):
    for scores in json.loads((folder / "exp/ssi_t/results.json").read_text()).values():
        assert scores["output"]["mel_l1"] < 0.8 * scores["baseline"]["mel_l1"]
        assert scores["output"]["phone_accuracy"] > 3 * scores["baseline"]["phone_accuracy"]
        assert scores["text"]["wer"] < 0.4
    assert list(folder.glob("dump/*/mouths.png"))
    key = read_key(folder / "exp/ssi_t/report/listening.key.json")
    assert key.pairs == [("vocoded_reference", "output")]
    other = shutil.copytree(folder / "exp/ssi_t", folder / "other")
    assert compare.main([str(folder / "exp/ssi_t"), str(other)]) == 0
    table = capsys.readouterr().out
    assert "simulated" in table and "| other - ssi_t | +0.000 [+0.000, +0.000] |" in table


def test_another_models_phones_are_matched_by_name(folder, tmp_path):
    learnt = phone_list(folder / "data/phones.txt")
    (tmp_path / "phones.txt").write_text("\n".join(reversed(learnt)))
    options = ["--recipe_dir", ROOT, "--train_config", "conf/ssi/mini.yaml", "--datadir", tmp_path]
    options += ["--skip_train", "true", "--inference_model", folder / "exp/ssi_t/ssi_t.zip"]
    stage = parse_run("ssi", list(map(str, options))).stage(SSIScoring)
    assert stage.corpus_phones.tolist() == [0, *range(len(learnt) - 1, 0, -1)]


def test_raw_files_give_what_stage_6_gave(folder, take, synthesizer):
    expected = load_file(folder / f"exp/ssi_t/decode/test_silent/mel/{take.name}.safetensors")[
        "mel"
    ]
    found = synthesizer.transduce(np.load(f"{take}.npy"), f"{take}.mp4").mel
    np.testing.assert_allclose(found, expected, atol=1e-3)
    assert synthesizer(video=f"{take}.mp4").ndim == 1
    with pytest.raises(InputError, match="transposed"):
        synthesizer(emg=np.load(f"{take}.npy").T)


def test_the_speech_is_made_from_the_words(take, synthesizer, monkeypatch):
    free = synthesizer.transduce(f"{take}.npy")
    silence = SimpleNamespace(states=0 * free.states, text="")
    monkeypatch.setattr(type(synthesizer.decoder), "__call__", lambda *_: silence)
    silenced = synthesizer.transduce(f"{take}.npy")
    spoken = free.states > 0
    assert silenced.mel[spoken].mean() < free.mel[spoken].mean() - 1


def test_the_archive_reads_what_stage_6_read(folder, take, synthesizer):
    read = read_table(folder / "exp/ssi_t/decode/test_silent/text")[take.name]
    assert read and synthesizer.transcribe(f"{take}.npy", f"{take}.mp4") == read
    tuned = json.loads((folder / "exp/ssi_t/search_weights.json").read_text())
    assert find_model(folder / "exp/ssi_t/ssi_t.zip").config["search_weights"] == tuned


def test_the_vocoder_learns_from_predictions_in_step_with_their_audio(folder):
    pairs = folder / "exp/ssi_t/vocoder_training/train"
    mels = read_table(pairs / "mel.scp")
    assert mels.keys() == read_table(folder / "data/train/text").keys()
    for key, audio in read_table(pairs / "speech.scp").items():
        true = Mel()(Recording(audio).wave())
        predicted = np.load(mels[key])
        assert 0.05 < np.abs(predicted - true).mean() < np.abs(predicted[8:] - true[:-8]).mean()


def test_a_model_speaks_with_its_own_vocoder_unless_another_is_named(folder, take, tmp_path):
    experiment = folder / "exp/ssi_t"
    archive = shutil.copy(experiment / "ssi_t.zip", tmp_path)
    shutil.unpack_archive(archive, tmp_path / "unpacked")
    mel = load_file(experiment / f"decode/test_silent/mel/{take.name}.safetensors")["mel"]
    scored = soundfile.read(experiment / f"decode/test_silent/output/{take.name}.wav")[0]
    for model in experiment, archive, tmp_path / "unpacked":
        own = SilentSpeechSynthesizer.from_pretrained(model).vocoder(mel)
        np.testing.assert_allclose(own, scored, atol=1e-3)
    named = SilentSpeechSynthesizer.from_pretrained(archive, vocoder="hiftnet_small").vocoder(mel)
    np.testing.assert_array_equal(named, VOCODERS.build("hiftnet_small", None, Mel())(mel))
    assert not np.array_equal(named, own)


def test_the_language_model_learns_no_test_sentence(folder, tmp_path):
    for name in "data", "dump":
        shutil.copytree(folder / name, tmp_path / name)
    texts = read_table(tmp_path / "data/train/text")
    tested = read_table(tmp_path / "data/test_silent/text")
    first, second, *_ = texts
    write_table(tmp_path / "data/train/text", texts | {first: "SECRET, word", second: "open word"})
    write_table(tmp_path / "data/test_silent/text", dict.fromkeys(tested, "Secret word."))
    run_recipe(tmp_path, *QUICK, "--stage", 2, "--stop_stage", 4, "--nj", 1)
    statistics = json.loads(next(tmp_path.glob("exp/*/statistics.json")).read_text())
    pairs = statistics["words"]["pairs"]
    assert "open word 1" in pairs and "secret" not in pairs


def test_the_command_writes_the_words_and_replaces_only_its_own(folder, take, tmp_path, capsys):
    (tmp_path / "phrases").write_text("Gato, perro.\n")
    words = [f"{take}.npy", "--model", folder / "exp/ssi_t", "--vocoder", "griffin_lim"]
    words = list(map(str, [*words, "-o", tmp_path / "a.wav"]))
    assert infer.main(words) == 0
    assert infer.main([*words, "--phrases", str(tmp_path / "phrases")]) == 0
    assert (tmp_path / "a.txt").read_text() == "gato perro\n"
    (tmp_path / "a.txt").write_text("gato")
    capsys.readouterr()
    assert infer.main(words) == 1 and "a.txt would be lost" in capsys.readouterr().err
    assert infer.main([*words, "--overwrite", "--words", str(tmp_path / "a.txt")]) == 1
    assert (tmp_path / "a.txt").read_text() == "gato"
    assert infer.main([*words, "--overwrite"]) == 0


def test_windows_of_a_long_recording_stay_in_step(take, synthesizer, monkeypatch):
    whole = synthesizer.transduce(f"{take}.npy", f"{take}.mp4").mel
    monkeypatch.setattr(synthesis, "_WINDOW_FRAMES", 40)
    monkeypatch.setattr(synthesis, "_CONTEXT_FRAMES", 30)
    pieces = synthesizer.transduce(f"{take}.npy", f"{take}.mp4").mel
    assert np.abs(pieces - whole).mean() < 0.5 * np.abs(whole[3:] - whole[:-3]).mean()


def test_the_command_synthesises_and_extends(folder, take, tmp_path):
    words = [f"{take}.npy", f"{take}.mp4", "--model", str(folder / "exp/ssi_t"), "--extend"]
    assert infer.main([*words, "--vocoder", "griffin_lim", "-o", str(tmp_path / "a.wav")]) == 0
    made = soundfile.info(tmp_path / "a.wav")
    assert made.samplerate == 48000
    assert made.duration == pytest.approx(len(np.load(f"{take}.npy")) / 2048, abs=0.05)


def test_listed_pairs_and_folders_make_one_output_a_take(folder, take, tmp_path):
    (tmp_path / "in").mkdir()
    files = [
        shutil.copy(f"{take}{s}", tmp_path / f"in/{n}{s}") for n in "ab" for s in (".npy", ".mp4")
    ]
    for name, inputs in ("listed", files), ("found", [tmp_path / "in"]):
        words = ["--model", folder / "exp/ssi_t", "--vocoder", "griffin_lim", "-o", tmp_path / name]
        assert infer.main(list(map(str, [*inputs, *words]))) == 0
        assert files_in(tmp_path / name) == {"a.wav", "a.txt", "b.wav", "b.txt"}
    assert (tmp_path / "listed/a.wav").read_bytes() == (tmp_path / "found/b.wav").read_bytes()


def test_a_folders_wav_files_are_emg_if_they_have_its_rate(folder, take, tmp_path):
    soundfile.write(tmp_path / "emg.wav", np.load(f"{take}.npy").astype("f4"), 2048, "FLOAT")
    soundfile.write(tmp_path / "sound.wav", np.zeros(16000), 16000)
    words = [tmp_path, "--model", folder / "exp/ssi_t", "--vocoder", "griffin_lim"]
    done = run("cisbwe", *words, "-o", tmp_path / "out")
    assert done.stdout.startswith(f"wrote {tmp_path / 'out/emg.wav'}")
    (warning,) = done.stderr.splitlines()
    assert "emg.wav has no video" in warning


def test_emg_in_another_unit_is_refused(take, synthesizer):
    with pytest.raises(InputError, match="in the same unit"):
        synthesizer(np.load(f"{take}.npy") / 1000)


def test_stage_6_with_a_hiftnet_checkpoint(folder, take, shared, tmp_path):
    shutil.copytree(folder / "exp", tmp_path / "exp", symlinks=True)
    options = [*QUICK, "--expdir", tmp_path / "exp", "--vocoder", "hiftnet"]
    options += ["--stage", 6, "--stop_stage", 6]
    done = run_recipe(folder, *options, succeeds=False, HF_HUB_OFFLINE=1, HF_HOME=tmp_path)
    assert "--vocoder hiftnet_small" in only_error(done.stderr)
    run_recipe(folder, *options, "--vocoder_file", write_hiftnet(shared, tmp_path) / "g_00000002")
    name = f"exp/ssi_t/decode/test_silent/output/{take.name}.wav"
    found = soundfile.read(tmp_path / name)[0]
    other = soundfile.read(folder / name)[0]
    assert found.shape == other.shape and found.any() and not np.allclose(found, other)


def test_every_fault_is_named_before_training(folder, tmp_path):
    corpus = shutil.copytree(folder / "data/simulated", tmp_path / "corpus")
    emg = np.load(corpus / "voiced_000.npy")
    damage = {
        "has 7 channels": emg[:, :7],
        "is transposed": emg.T,
        "NaN": emg * [1, 1, np.nan, 1, 1, 1, 1, 1],
        "is flat": emg * [1, 0, 1, 1, 1, 1, 1, 1],
        "durations disagree": np.tile(emg, (3, 1)),
    }
    causes = {f"silent_00{i}": cause for i, cause in enumerate(damage)}
    for key, cause in causes.items():
        np.save(corpus / f"{key}.npy", damage[cause])
    np.save(corpus / "voiced_009.npy", np.load(corpus / "voiced_009.npy") / 1000)
    (corpus / "silent_005.mp4").write_text("not video")
    grid = corpus / "voiced_006.TextGrid"
    grid.write_text(grid.read_text().replace('"sil"', '"Q"'))
    table = (corpus / "takes.csv").read_text().replace("voiced_008.TextGrid", "")
    (corpus / "takes.csv").write_text(
        "".join(r for r in table.splitlines(True) if "voiced_007" not in r)
    )
    causes |= {"silent_005": "cannot be read as video", "voiced_006": "unknown phone 'Q'"}
    causes |= {"silent_007": "no voiced take", "voiced_008": "no alignment"}
    causes |= {"voiced_009": "in the same unit"}

    options = ["--recipe", "ressint/ssi1", "--train_config", "conf/ssi/mini.yaml"]
    options += ["--stop_stage", 3]
    lines = run_recipe(tmp_path, *options, RESSINT=corpus).stderr.splitlines()
    for key, cause in causes.items():
        assert any(key in line and cause in line for line in lines), key
    assert (load_file(next(tmp_path.glob("dump/*/*/takes/voiced_008.*")))["phones"] == -1).all()
