import signal
import subprocess
import time

import numpy as np
import pytest
import soundfile

from espnet_cisbwe.bin.infer import main
from espnet_cisbwe.dsp.resample import resample
from espnet_cisbwe.inference.engine import OnnxEngine
from espnet_cisbwe.io.kaldi import read_data_dir, read_scp
from support import UNPRIVILEGED, files_in, only_error, run, snr


def test_one_file(call, extender, tmp_path, capsys):
    assert main(["call.wav", "-o", "a.wav", "--plot"]) == 0
    (summary,) = capsys.readouterr().out.splitlines()
    assert "a.wav" in summary and "48000 Hz" in summary
    assert snr(soundfile.read("a.wav")[0], extender(call, 8000)) > 100
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert b"PEAK" not in (tmp_path / "a.wav").read_bytes()[:100]  # It holds the time of day.
    assert main(["call.wav", "-o", "b.FLAC", "--fs", "16000"]) == 0
    assert (soundfile.info("b.FLAC").samplerate, soundfile.info("b.FLAC").frames) == (16000, 16000)


@pytest.mark.parametrize(
    ("words", "options"),
    [
        ("--denoise", {"denoise": True}),
        ("--keep-noise 0.25", {"denoise": 0.75}),
        ("--strength 0", {"strength": 0}),
    ],
)
def test_the_options_are_those_of_a_python_call(words, options, call, extender):
    assert main(["call.wav", "-o", "a.wav", *words.split()]) == 0
    written = soundfile.read("a.wav")[0]
    assert snr(written, extender(call, 8000, **options)) > 100 > snr(written, extender(call, 8000))


def test_the_summary_suggests_denoising_only_where_it_would_help(speech, call, capsys):
    clean = resample(speech, 16000, 8000)
    noise = np.random.default_rng(0).normal(0, clean.std() / 3, len(clean))
    soundfile.write("clean.wav", clean / 2, 8000)
    soundfile.write("noisy.wav", (clean + noise) / 2, 8000)
    for words, suggested in [("clean.wav", 0), ("noisy.wav", 1), ("noisy.wav --denoise", 0)]:
        assert main([*words.split(), "-o", "a.wav"]) == 0
        assert capsys.readouterr().out.count("try --denoise") == suggested


def test_a_tree_is_mirrored_and_bad_files_are_skipped(call, tmp_path, capsys):
    (folder := tmp_path / "in" / "l'été $HOME").mkdir(parents=True)
    for path in folder / "a.WAV", folder / "a.flac", folder.parent / "a.wav":
        soundfile.write(path, call, 8000)
    for name, content in {
        "._a.wav": "fork",
        "empty.wav": "",
        "junk.mp3": "junk",
        "x.txt": "",
    }.items():
        (folder / name).write_text(content)
    for _ in range(2):  # The second run must not take the first one's results for inputs.
        assert main(["in", "-o", "in/out"]) == 1
        printed = capsys.readouterr()
        assert "3 of 5 files" in printed.out and len(printed.err.splitlines()) == 2
        assert "empty.wav holds no samples" in printed.err and "junk.mp3" in printed.err
    expected = {"a.wav", f"{folder.name}/a.WAV.wav", f"{folder.name}/a.flac.wav"}
    assert files_in(tmp_path / "in/out") == expected


def test_equal_names_from_different_folders(call, tmp_path):
    (tmp_path / "b").mkdir()
    soundfile.write("b/call.wav", call, 8000)
    assert main(["call.wav", "b/call.wav", "-o", "out"]) == 0
    assert files_in(tmp_path / "out") == {"call.wav", "b/call.wav"}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("call.wav -o call.wav", "is an input"),
        ("call.wav -o link.wav", "is an input"),
        ("call.wav -o .", "is an input"),
        (". -o .", "also the input"),
        ("nothing.wav -o a.wav", "nothing.wav does not exist"),
        ("call.wav -o a.avi", "must end in"),
        ("call.wav -o a.m4a --subtype PCM_16", "only one encoding"),
        ("call.wav -o a.webm --fs 22050", "one of 8000, 12000"),
        ("call.wav -o a.wva", "must end in"),
        ("call.wav -o a.wav --fs 96000", "not 96000"),
        ("call.wav -o a.wav --cutoff 3.4", "3.4 Hz"),
        ("call.wav -o a.wav --model nothing", "bundled: cisbwe-48k"),
        ("call.wav -o a.wav --device tpu", "'tpu'"),
        ("call.wav -o a.wav --strength -1", "strength is -1"),
        ("call.wav -o a.wav --strength nan", "strength is nan"),
        ("call.wav -o a.wav --keep_noise 20", "--keep_noise is 20"),
        ("call.wav -o a.wav --jobs 0", "--jobs is 0"),
        ("call.wav -o a.wav --report a.wav", "must end in .csv"),
        ("call.wav -o a.wav --report call.wav/r.csv", "call.wav"),
        ("call.wav -o a.wav --sped 2", "--sped"),
        ("call.wav -o a.wav --channels 2", "standard input only"),
        ("call.wav -o a.wav --input_fs 0", "--input_fs is 0"),
        ("call.wav -o link.wav --overwrite", "is an input"),
        ("call.wav -o /proc/a.wav", "/proc/a.wav"),
    ],
)
def test_mistakes_get_one_line_and_cost_nothing(words, cause, call, tmp_path, capsys):
    (tmp_path / "link.wav").symlink_to("call.wav")
    assert main(words.split()) == 1
    assert cause in only_error(capsys.readouterr().err)
    assert files_in(tmp_path) == {"call.wav", "link.wav"}
    assert np.array_equal(soundfile.read("call.wav", dtype="float32")[0], call)


@pytest.mark.parametrize(("entry", "output"), [("cat 'out/wav/a.wav' |", "out"), ("call.wav", ".")])
def test_a_tables_inputs_are_safe_too(entry, output, call, tmp_path, capsys):
    (tmp_path / "out/wav").mkdir(parents=True)
    soundfile.write("out/wav/a.wav", call, 8000)
    (tmp_path / "other.scp").write_text(f"a {entry}\n")
    assert main(["other.scp", "-o", output]) == 1
    assert "input" in only_error(capsys.readouterr().err)


def test_long_ids_in_any_script(call, tmp_path):
    (tmp_path / "wav.scp").write_text("".join(f"{'Запись' * 40}{n} call.wav\n" for n in "12"))
    assert main(["wav.scp", "-o", "out", "--format", "ogg"]) == 0
    assert len(files_in(tmp_path / "out/wav")) == 2


def test_espnets_form(call, tmp_path):
    (tmp_path / "wav.scp").write_text("../a call.wav\nb call.wav\n")
    (tmp_path / "keys").write_text("../a\n")
    words = "--data_path_and_name_and_type wav.scp,speech,sound --key_file keys --output_dir out"
    assert main(words.split()) == 0
    assert read_scp(tmp_path / "out/wav.scp") == {"../a": str(tmp_path / "out/wav/%2E.%2Fa.wav")}


def test_a_data_directory_stays_one(call, tmp_path):
    tables = {
        "text": "u1 Año  uno\nu2 dos\n",
        "utt2spk": "u1 s\nu2 s\n",
        "segments": "u1 r1 0.00 0.50\nu2 r2 0.1 1\n",
    }
    (tmp_path / "data").mkdir()
    for name, text in (tables | {"wav.scp": "r1 cat call.wav |\nr2 call.wav\n"}).items():
        (tmp_path / "data" / name).write_text(text)
    assert main(["data", "-o", "out", "--fs", "16000", "--subtype", "pcm_16"]) == 0
    assert {name: (tmp_path / "out" / name).read_text() for name in tables} == tables
    assert [soundfile.info(u.audio).frames for u in read_data_dir(tmp_path / "out")] == [16000] * 2
    (tmp_path / "data/wav.scp").write_text("r1 lost.wav\nr2 call.wav\n")
    assert main(["data", "-o", "out"]) == 1
    assert [u.id for u in read_data_dir(tmp_path / "out")] == ["u2"]


def test_a_read_only_folder_is_one_line(call, tmp_path):
    (folder := tmp_path / "locked").mkdir(0o555)
    done = run(*UNPRIVILEGED, "cisbwe", "call.wav", "-o", "locked/a.wav", succeeds=False)
    assert "locked" in only_error(done.stderr) and "Permission denied" in done.stderr
    assert not list(folder.iterdir())


def test_a_full_disk_leaves_nothing(call, tmp_path):
    done = run("bash", "-c", "ulimit -f 20; cisbwe call.wav -o a.wav", succeeds=False)
    assert "a.wav" in only_error(done.stderr) and files_in(tmp_path) == {"call.wav"}


@pytest.mark.parametrize(
    ("fs", "channels", "limit"), [(1, 1, "2000"), (10**8, 1, "384000"), (8000, 500, "64")]
)
def test_limits_are_refused_within_a_cap_on_memory_and_time(fs, channels, limit, call):
    soundfile.write("a.wav", np.zeros((20000, channels), "i2"), fs)
    done = run("bash", "-c", "ulimit -v 2000000 -t 5; cisbwe a.wav -o b.wav", succeeds=False)
    assert limit in only_error(done.stderr)


def test_ctrl_c_leaves_nothing(call, tmp_path):
    soundfile.write("call.wav", np.tile(call, 1200), 8000)
    process = subprocess.Popen(
        ["cisbwe", "call.wav", "-o", "a.wav"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while len(files_in(tmp_path)) < 2 and process.poll() is None:
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    assert only_error(process.communicate()[1]) == "error: interrupted"
    assert process.returncode == 130 and files_in(tmp_path) == {"call.wav"}


@pytest.mark.parametrize("output_fs", ["48000", "22050"])
def test_batches_as_on_a_gpu_change_nothing(output_fs, call, tmp_path, monkeypatch, capsys):
    (tmp_path / "in").mkdir()
    for number, (samples, fs) in enumerate([(8000, 8000), (3001, 8000), (7000, 11025), (20, 8000)]):
        soundfile.write(f"in/{number}.wav", call[:samples], fs)
    soundfile.write("in/stereo.wav", np.stack([call, call[::-1] / 2], 1)[:6000], 8000)
    soundfile.write("in/long.wav", np.tile(call, 16), 8000)
    (tmp_path / "in/junk.wav").write_text("junk")
    assert main(["in", "-o", "alone", "--fs", output_fs]) == 1
    errors, rows, step = capsys.readouterr().err, [], OnnxEngine.step
    monkeypatch.setattr(OnnxEngine, "likes_batches", True)
    monkeypatch.setattr(OnnxEngine, "step", lambda e, x, *a: rows.append(len(x)) or step(e, x, *a))
    assert main(["in", "-o", "batched", "--fs", output_fs]) == 1
    assert capsys.readouterr().err == errors and max(rows) == 4
    assert files_in(tmp_path / "batched") == files_in(tmp_path / "alone")
    for name in files_in(tmp_path / "alone"):
        batched, alone = (soundfile.read(f"{folder}/{name}")[0] for folder in ("batched", "alone"))
        np.testing.assert_allclose(batched, alone, atol=1e-4, strict=True)
