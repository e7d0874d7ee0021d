"""What stages 2 to 4 keep, redo and drop, on corpora of a few seconds."""

import os
import shutil
import tracemalloc
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile

from espnet_cisbwe.bin.stage import parse_run
from espnet_cisbwe.dsp.resample import resample
from espnet_cisbwe.io.kaldi import Utterance, read_table, write_data_dir
from espnet_cisbwe.io.locks import TRAINER_LOCK, locked
from espnet_cisbwe.recipe.dumping import Dump
from espnet_cisbwe.recipe.signatures import audio_signature, find_matches
from espnet_cisbwe.ssi import emg
from espnet_cisbwe.ssi.takes import Take, write_takes
from media import FS, add_audio, audio_packets, mux
from support import ROOT, SPEECH, only_error, run_recipe

SETS = {"train": ["cori_02", "cori_05", "john_01"], "valid": ["john_04"], "test": ["john_07"]}
EMG_CONFIG = "emg_conf: {fs: 600, channels: 2}\nemg_encoder: emg_convolutional\n"
VIDEO_CONFIG = "video_conf: {crop: mouth, size: 12}\nvideo_encoder: small_lip_branchformer\n"


def write_set(folder, name, files):
    write_data_dir(folder / "data" / name, [Utterance(f.stem, "s", str(f)) for f in files])


def stages(folder, first, last, *options, **settings):
    return run_recipe(
        folder, "--nj", 1, "--stage", first, "--stop_stage", last, *options, **settings
    )


def identities(folder):
    """Replacing a file changes its inode, even if the content stays."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in files}


def kept(folder, name):
    return list(read_table(next(folder.glob(f"dump/*/{name}/utt2spk"))))


@pytest.fixture
def corpus(tmp_path):
    folder = tmp_path / "corpus"
    folder.mkdir()
    for name, keys in SETS.items():
        files = [Path(shutil.copy(SPEECH / f"{key}.flac", folder)) for key in keys]
        write_set(tmp_path, name, files)
    return folder


@pytest.fixture
def takes(tmp_path):
    """Six takes of half a second with all three streams. The config is for EMG alone."""
    rng = np.random.default_rng(0)
    made = {}
    for key, speech in zip("abcdef", sorted(SPEECH.glob("*.flac")), strict=False):
        stem = tmp_path / "corpus" / key
        stem.parent.mkdir(exist_ok=True)
        soundfile.write(f"{stem}.wav", soundfile.read(speech)[0][8000:16000], 16000)
        np.save(f"{stem}.npy", rng.normal(0, 100, (300, 2)))
        np.savez(f"{stem}.npz", data=rng.integers(0, 255, (12, 12, 12), "u1"))
        files = {"audio": f"{stem}.wav", "emg": f"{stem}.npy", "video": f"{stem}.npz"}
        made[key] = {"id": key, "speaker": "s", "text": f"text {key}", **files}
    (tmp_path / "emg.yaml").write_text(EMG_CONFIG)
    return made


def silent_stages(folder, first, last, sets, config="emg.yaml"):
    for name, rows in sets.items():
        write_takes(folder / "data" / name, [Take(**row) for row in rows])
    return stages(folder, first, last, "--recipe", "mini/ssi1", "--train_config", folder / config)


def test_a_dump_serves_without_its_corpus(corpus, tmp_path):
    assert "valid: 1 utterance, 1 speaker," in stages(tmp_path, 2, 4).stdout
    before = identities(tmp_path / "dump/bwe_16000/train")
    corpus.rename(tmp_path / "away")
    assert "kept 5 of 5" in stages(tmp_path, 3, 3).stdout
    assert "kept 5 of 5" in stages(tmp_path, 2, 3).stdout
    done = stages(tmp_path, 2, 2, "--measure_bandwidth", "true", succeeds=False)
    assert "cori_02.flac does not exist" in only_error(done.stderr)
    assert identities(tmp_path / "dump/bwe_16000/train") == before

    (tmp_path / "data/test/text").write_text("john_07 a corrected transcript\n")
    stages(tmp_path, 2, 3)
    assert read_table(tmp_path / "dump/bwe_16000/test/text") == {
        "john_07": "a corrected transcript"
    }


def test_a_failed_dump_leaves_the_old_one(corpus, tmp_path):
    stages(tmp_path, 2, 2)
    before = identities(tmp_path / "dump/bwe_16000/train")
    shutil.copy(SPEECH / "cori_08.flac", corpus / "cori_02.flac")
    (corpus / "john_07.flac").write_text("not audio")
    done = stages(tmp_path, 2, 2, succeeds=False)
    assert "nothing in test could be dumped" in only_error(done.stderr)
    assert identities(tmp_path / "dump/bwe_16000/train") == before
    assert (tmp_path / "dump/bwe_16000/test/audio/john_07.flac").exists()


def test_a_running_training_keeps_its_files(corpus, tmp_path):
    stages(tmp_path, 2, 5, "--tag", "t", cuda_cmd="true")
    read = [tmp_path / "dump/bwe_16000/train", tmp_path / "exp/stats_bwe_16000/train"]
    before = [identities(folder) for folder in read]
    with locked(tmp_path / "exp/bwe_t" / TRAINER_LOCK):
        # Had the training audio been read again, stage 2 would find that it is no longer audio.
        spoil_unnoticeably(corpus / "cori_05.flac")
        write_set(tmp_path, "test_new", [SPEECH / "john_10.flac"])
        assert "kept 6 of 6" in stages(tmp_path, 2, 4).stdout

        shutil.copy(SPEECH / "cori_08.flac", corpus / "cori_02.flac")
        assert "bwe_t is reading" in only_error(stages(tmp_path, 2, 2, succeeds=False).stderr)
        assert [identities(folder) for folder in read] == before
    stages(tmp_path, 2, 2)
    dumped = soundfile.read(tmp_path / "dump/bwe_16000/train/audio/cori_02.flac")[0]
    np.testing.assert_allclose(dumped, soundfile.read(SPEECH / "cori_08.flac")[0], atol=1e-4)


def spoil_unnoticeably(path):
    status = path.stat()
    path.write_bytes(bytes(status.st_size))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def test_a_pipe_runs_again_only_if_its_file_changes(corpus, tmp_path):
    (tmp_path / "data/test/wav.scp").write_text(f"john_07 cat {corpus}/john_07.flac |\n")
    assert "running 1 command from" in stages(tmp_path, 2, 2).stdout
    spoil_unnoticeably(corpus / "john_07.flac")
    assert "kept 5 of 5" in stages(tmp_path, 2, 3).stdout
    shutil.copy(SPEECH / "cori_08.flac", corpus / "john_07.flac")
    assert "--stage 2" in only_error(stages(tmp_path, 3, 3, succeeds=False).stderr)


def test_stage_2_says_once_how_a_recording_was_read(corpus, tmp_path):
    wave = soundfile.read(corpus / "john_07.flac", always_2d=True)[0]
    file = corpus / "two.mka"
    with av.open(file, "w") as container:
        tracks = [add_audio(container, "flac") for _ in range(2)]
        mux(container, *[audio_packets(track, resample(wave, 16000, FS)) for track in tracks])
    halves = [Utterance(f"at{s}", "s", str(file), segment=("r", s, s + 0.5)) for s in (0, 0.5)]
    write_data_dir(tmp_path / "data/test", halves)
    warnings = stages(tmp_path, 2, 2).stderr.splitlines()
    assert warnings == [f"warning: {file} has 2 audio tracks, and only track 1 was read"]


def test_a_recording_is_never_in_two_sets(corpus, tmp_path):
    wave, fs = soundfile.read(corpus / "cori_02.flac", dtype="f4")
    soundfile.write(corpus / "as_wav.wav", wave, fs)
    soundfile.write(corpus / "as_mp3.mp3", np.pad(resample(wave, fs, 44100), 999) / 3, 44100)
    names = ["as_wav.wav", "as_mp3.mp3", "john_01.flac", "john_04.flac", "john_07.flac"]
    write_set(tmp_path, "test", [corpus / name for name in names])
    write_set(tmp_path, "valid", [corpus / "john_04.flac", corpus / "cori_05.flac"])
    done = stages(tmp_path, 2, 3)
    assert {name: kept(tmp_path, name) for name in SETS} == SETS
    assert "test/as_mp3: it holds the same recording as train/cori_02" in done.stderr


def test_segments_of_one_file_may_not_overlap_across_sets(tmp_path):
    times = {"train": [(0, 1)], "valid": [(1, 1.5)], "test": [(0.6, 1.1), (1.5, 2)]}
    for name, spans in times.items():
        file = str(SPEECH / "cori_02.flac")
        utterances = [Utterance(f"at{s[0]}", "s", file, segment=("r", *s)) for s in spans]
        write_data_dir(tmp_path / "data" / name, utterances)
    stages(tmp_path, 2, 3)
    assert kept(tmp_path, "valid") == ["at1"]
    assert kept(tmp_path, "test") == ["at1.5"]


def test_different_recordings_never_match():
    waves = [soundfile.read(path, dtype="f4")[0] for path in SPEECH.glob("*.flac")]
    times = np.arange(4800) / 16000
    waves += [np.sin(2 * np.pi * hertz * times).astype("f4") for hertz in range(100, 3000, 20)]
    signatures = [audio_signature(wave, 16000) for wave in waves]
    for position, signature in enumerate(signatures):
        assert find_matches([signature], signatures[:position]) == {}


def test_a_segment_of_a_long_recording_takes_little_memory(corpus, tmp_path):
    noise = np.random.default_rng(0).integers(-9000, 9000, 16000 * 600, "i2")
    soundfile.write(corpus / "long.wav", noise, 16000)
    segment = Utterance("a", "s", str(corpus / "long.wav"), segment=("long", 500, 502))
    write_data_dir(tmp_path / "data/test", [segment])
    options = ["--recipe_dir", str(tmp_path), "--train_config", str(ROOT / "conf/bwe/mini.yaml")]
    dump = parse_run("bwe", options).stage(Dump)
    tracemalloc.start()
    (entry,) = dump.work([("test", segment)])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert entry.record.rms == pytest.approx(noise[8_000_000:8_032_000].std() / 32768, rel=1e-3)
    assert peak < noise.nbytes / 2


def test_a_latin_1_name_goes_through_the_stages(corpus, tmp_path):
    odd = (corpus / "cori_02.flac").rename(corpus / os.fsdecode(b"caf\xe9.flac"))
    broken = corpus / os.fsdecode(b"na\xefve.wav")
    broken.write_text("not audio")
    write_set(tmp_path, "train", [odd, broken])
    assert "kept 3 of 4" in stages(tmp_path, 2, 5, cuda_cmd="true").stdout
    # ESPnet reads its tables as strict UTF-8.
    key, path = (tmp_path / "dump/bwe_16000/train/wav.scp").read_text("utf-8").split()
    assert key == "caf%E9"
    assert soundfile.info(path).frames == soundfile.info(bytes(odd)).frames


def test_a_take_is_never_in_two_sets(takes, tmp_path):
    soundfile.write(tmp_path / "copy.wav", np.load(takes["a"]["emg"]) / 2, 600, "FLOAT")
    same_emg = takes["c"] | {"emg": str(tmp_path / "copy.wav")}
    same_audio = takes["d"] | {"audio": takes["a"]["audio"]}
    sets = {"train": [takes["a"]], "valid": [takes["b"]]}
    done = silent_stages(tmp_path, 2, 3, sets | {"test": [same_emg, same_audio, takes["e"]]})
    assert kept(tmp_path, "test") == ["e"]
    assert done.stderr.count("the same recording as train/a") == 2

    shutil.rmtree(tmp_path / "corpus")
    assert "kept 3 of 5" in silent_stages(tmp_path, 2, 4, {}).stdout


def test_configs_with_and_without_video_use_the_same_takes(takes, tmp_path):
    (tmp_path / "both.yaml").write_text(EMG_CONFIG + VIDEO_CONFIG)
    (tmp_path / "all.yaml").write_text(EMG_CONFIG + "video_conf: null\n")
    takes["c"]["video"] = ""
    Path(takes["f"]["video"]).unlink()
    keys = {"train": "abc", "valid": "d", "test": "ef"}
    sets = {name: [takes[key] for key in keys[name]] for name in keys}
    used = {}
    for config in "emg", "both", "all":
        silent_stages(tmp_path, 2, 3, sets, f"{config}.yaml")
        used[config] = "".join(kept(tmp_path, "train") + kept(tmp_path, "test"))
        shutil.rmtree(tmp_path / "dump")
    assert used == {"emg": "abe", "both": "abe", "all": "abcef"}


def test_a_silent_speech_dump_is_named_by_what_shapes_it(monkeypatch):
    def name(overrides=""):
        options = ["--recipe_dir", "none", "--train_config", str(ROOT / "conf/ssi/emg.yaml")]
        return parse_run("ssi", [*options, "--train_args", overrides]).stage(Dump).folder.name

    usual = name()
    assert name("--emg_conf mains=50.0 high_pass=2 --mel_conf hop=256 --max_epoch 1") == usual
    assert name("--emg_conf mains=60") != usual
    assert name("--emg_conf high_pass=3") != usual
    monkeypatch.setattr(emg, "_NOTCH_QUALITY", 10)
    assert name() != usual
