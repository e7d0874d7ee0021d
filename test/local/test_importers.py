import json
import os
import shutil
import tarfile
import unicodedata
from pathlib import Path

import numpy as np
import pytest
import soundfile

import emg_uka
import gaddy
import grid
import mls
import own_audio
import ressint
import vctk
from espnet_cisbwe.io.audio.container import ContainerAudio
from espnet_cisbwe.io.kaldi import read_data_dir
from espnet_cisbwe.ssi.takes import read_takes
from support import SPEECH, only_error


@pytest.fixture
def imported(tmp_path, monkeypatch):
    """Runs an importer, and gives its sets."""

    def run(module, corpus, *options, read=read_data_dir):
        monkeypatch.setenv(module.__name__.upper(), str(corpus))
        assert module.main([str(tmp_path / "data"), *options]) == 0
        return {scp.parent.name: read(scp.parent) for scp in tmp_path.glob("data/*/wav.scp")}

    return run


def values(sets, field):
    return {name: {getattr(item, field) for item in items} for name, items in sets.items()}


def disjoint(groups):
    return sum(map(len, groups.values())) == len(set().union(*groups.values()))


def test_vctk_has_the_literatures_split(imported, shared):
    speakers = values(imported(vctk, shared / "data/vctk"), "speaker")
    assert speakers["test"] == {"p360", "p361", "p362", "p363", "p364", "p374", "p376", "s5"}
    assert len(speakers) == 3 and disjoint(speakers)


def test_vctk_080(imported, tmp_path):
    for name in "p225_1.wav", "p226_1.wav", "p280_1.wav", "p376_1.wav", "p376_2.raw":
        (speaker := tmp_path / "VCTK-Corpus/wav48" / name[:4]).mkdir(parents=True, exist_ok=True)
        (speaker / name).touch()
    expected = {"train": {"p225_1"}, "valid": {"p226_1"}, "test": {"p376_1"}}
    assert values(imported(vctk, tmp_path), "id") == expected


def test_mls_opus(imported, shared):
    test = imported(mls, shared / "data/mls_french_opus")["test"]
    assert [u.id for u in test] == ["1406_1028_000000", "1406_1028_000001"] and all(
        u.text for u in test
    )


def test_own_audio_is_split_by_speaker(imported, shared):
    speakers = values(imported(own_audio, shared / "data/speakers"), "speaker")
    assert disjoint(speakers) and sorted(map(len, speakers.values())) == [5, 5, 42]


def test_one_long_recording_is_cut_into_pieces(imported, tmp_path):
    soundfile.write(tmp_path / "talk.wav", np.zeros(8000 * 50), 8000)
    spans = sorted(u.segment[1:] for found in imported(own_audio, tmp_path).values() for u in found)
    assert spans == [(0, 10), (10, 20), (20, 30), (30, 40), (40, -1)]


SENTENCES = sorted(SPEECH.glob("*.flac"))


def make_corpus(root, names):
    """Put a different sentence under each of these names."""
    for name, source in zip(names, SENTENCES, strict=False):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, root / name)
    return root


def test_own_audio_decodes_each_mp3_once(imported, tmp_path, monkeypatch):
    corpus = tmp_path / "corpus"
    corpus.mkdir()
    for path in sorted(SPEECH.glob("cori_*.flac"))[:5]:
        soundfile.write(corpus / f"{path.stem}.mp3", soundfile.read(path)[0][:24000], 16000)
    decoded = []
    decode = ContainerAudio._decode

    def counting_decode(audio):
        decoded.append(Path(audio.name))
        return decode(audio)

    monkeypatch.setattr(ContainerAudio, "_decode", counting_decode)
    imported(own_audio, corpus)
    assert sorted(decoded) == sorted(corpus.iterdir())


def test_own_audio_keeps_one_copy_of_a_recording(imported, tmp_path, capsys):
    names = [f"{number}.flac" for number in range(8)]
    root = make_corpus(tmp_path / "audio", names)
    for number in range(8):
        wave, fs = soundfile.read(root / f"{number}.flac")
        soundfile.write(root / f"copy {number}.{'wav' if number % 2 else 'mp3'}", wave, fs)
    sets = imported(own_audio, root)
    assert sorted(u.id for found in sets.values() for u in found) == names
    warnings = capsys.readouterr().err
    assert f"copy 1.wav is the same recording as {root / '1.flac'}" in warnings
    assert "no speaker folders, so the split is by recording" in warnings
    assert set().union(*values(sets, "speaker").values()) == {"unknown"}


@pytest.mark.parametrize(
    "pattern", ["{set}/{speaker}/", "{speaker}/{set}/", "wav/{set}-clean/{speaker}/", "{set}/"]
)
def test_own_audio_follows_the_users_own_split(pattern, imported, tmp_path):
    expected = {
        name: {f"{pattern.format(set=word, speaker=word[0] + n)}{n}.flac" for n in "123"}
        for name, word in [("train", "Train"), ("valid", "dev"), ("test", "test")]
    }
    root = make_corpus(tmp_path / "audio", sorted(set().union(*expected.values())))
    sets = imported(own_audio, root)
    assert values(sets, "id") == expected
    speakers = {"t1", "t2", "t3"} if "speaker" in pattern else {"unknown"}
    assert values(sets, "speaker")["test"] == speakers


def test_a_test_recording_is_not_trained_on_and_a_missing_set_is_drawn(imported, tmp_path):
    root = make_corpus(tmp_path / "audio", ["test/c/1.flac", "train/a/1.flac", "train/b/1.flac"])
    soundfile.write(root / "train/a/0.wav", *soundfile.read(root / "test/c/1.flac"))
    ids = values(imported(own_audio, root), "id")
    assert ids["test"] == {"test/c/1.flac"}
    assert ids["train"] | ids["valid"] == {"train/a/1.flac", "train/b/1.flac"}


def test_a_speakers_name_is_not_taken_for_a_set(tmp_path):
    names = ["Dev/1.flac", "valerie/1.flac", "contestant/1.flac"]
    root = make_corpus(tmp_path, names)
    assert own_audio.find_set_folders(root, [root / name for name in names]) == {}


def test_both_unicode_forms_of_a_name_are_one_speaker(imported, tmp_path):
    speakers = ["José", unicodedata.normalize("NFD", "José"), "ana", "eva"]
    root = make_corpus(tmp_path / "audio", [f"{speaker}/1.flac" for speaker in speakers])
    sets = imported(own_audio, root)
    found = sorted([u.speaker for u in utterances] for utterances in sets.values())
    assert found == [["José", "José"], ["ana"], ["eva"]]


@pytest.mark.parametrize("name", [b"caf\xe9.flac", b"caf\xe9/1.flac"])
def test_a_latin_1_name_is_imported(name, imported, tmp_path):
    name = os.fsdecode(name)
    root = make_corpus(tmp_path / "audio", [name, "a/1.flac", "b/1.flac"])
    utterances = {u.id: u for found in imported(own_audio, root).values() for u in found}
    key = name.replace(os.fsdecode(b"\xe9"), "%E9")
    assert Path(utterances[key].audio).read_bytes() == SENTENCES[0].read_bytes()


def test_a_failed_import_keeps_the_last_one(imported, tmp_path, capsys):
    root = make_corpus(tmp_path / "audio", ["a/1.flac", "b/1.flac", "c/1.flac", "a/1.xyz"])
    before = imported(own_audio, root)
    printed = capsys.readouterr()
    assert printed.out == "train: 1 utterance, valid: 1 utterance, test: 1 utterance\n"
    assert printed.err == "warning: passed over 1 file of other kinds: 1 .xyz\n"
    shutil.copy(SENTENCES[-1], root / "a/line\nbreak.flac")
    assert own_audio.main([str(tmp_path / "data")]) == 1
    assert {name: read_data_dir(tmp_path / "data" / name) for name in before} == before


def write_table(path, extra=lambda number: ""):
    rows = [
        f"{mode}{day}{n},ana,{day},{mode},Frase {n}{'!' * (mode == 'silent')},a.wav{extra(n)}"
        for n in range(10)
        for day in "12"
        for mode in ("voiced", "silent")
    ]
    path.write_text(
        "\n".join(["id,speaker,session,mode,text,audio" + ",split" * bool(extra(0)), *rows])
    )
    return path


def test_the_table_is_split_by_text_and_shares_sessions(imported, tmp_path):
    sets = imported(ressint, write_table(tmp_path / "t.csv"), read=read_takes)
    tested = {take.text.rstrip("!") for take in sets["test_silent"]}
    assert tested == values(sets, "text")["test_voiced"]
    assert not tested & (values(sets, "text")["train"] | values(sets, "text")["valid"])
    assert all(found == {"1", "2"} for found in values(sets, "session").values())
    sessions = values(
        imported(ressint, tmp_path / "t.csv", "--test_sessions", "2", read=read_takes), "session"
    )
    assert (sessions["train"], sessions["test_silent"]) == ({"1"}, {"2"})


@pytest.mark.parametrize("modes", [["voiced"], ["voiced", "silent"]])
def test_a_held_out_session_with_sentences_of_its_own(modes, imported, tmp_path):
    rows = [f"{m}{n},ana,day {n % 3},{m},Frase {n},a.wav" for n in range(21) for m in modes]
    (table := tmp_path / "t.csv").write_text(
        "\n".join(["id,speaker,session,mode,text,audio", *rows])
    )
    texts = values(imported(ressint, table, "--test_sessions", "day 2", read=read_takes), "text")
    assert texts["test_voiced"] == {f"Frase {n}" for n in range(2, 21, 3)}
    assert (len(texts["train"]), len(texts["valid"])) == (13, 1)


def test_too_few_sentences_to_split_are_refused(tmp_path, capsys):
    rows = "".join(f"\nv{n},ana,1,voiced,Frase {n % 2},a.wav" for n in range(6))
    (table := tmp_path / "t.csv").write_text(f"id,speaker,session,mode,text,audio{rows}")
    assert ressint.main([str(tmp_path / "data"), "--table", str(table)]) == 1
    assert "found 2 sentences" in only_error(capsys.readouterr().err)


def test_a_given_split_is_checked_for_shared_text(tmp_path, capsys):
    table = write_table(tmp_path / "t.csv", lambda number: ",test" if number else ",train")
    table.write_text(table.read_text() + "\nleak,ana,1,voiced,FRASE 0.,a.wav,test")
    assert ressint.main([str(tmp_path / "data"), "--table", str(table)]) == 1
    assert "test take leak has the text of" in only_error(capsys.readouterr().err)


def write_rows(path, columns, rows):
    path.write_text("\n".join([f"id,speaker,session,mode,text,audio{columns}", *rows]))
    return path


@pytest.mark.parametrize("column", ["set", "Subset", "conjunto"])
def test_a_split_is_found_under_other_names(column, imported, tmp_path):
    words = ["Training"] * 4 + ["dev"] + ["test"] * 5
    rows = [f"v{n},ana,1,voiced,Frase {n},a.wav,{word}" for n, word in enumerate(words)]
    ids = values(imported(ressint, write_rows(tmp_path / "t.csv", f",{column}", rows)), "id")
    assert ids["valid"] == {"v4"} and ids["test_voiced"] == {"v5", "v6", "v7", "v8", "v9"}


def test_a_split_without_validation_gets_one_from_train(imported, tmp_path):
    rows = [f"v{n},ana,1,voiced,Frase {n},a.wav,{'train' if n else 'test'}" for n in range(6)]
    ids = values(imported(ressint, write_rows(tmp_path / "t.csv", ",set", rows)), "id")
    assert ids["test_voiced"] == {"v0"} and len(ids["valid"]) == 1 and len(ids["train"]) == 4


def test_a_set_column_about_something_else_is_not_a_split(imported, tmp_path):
    rows = [f"v{n},ana,1,voiced,Frase {n},a.wav,core" for n in range(10)]
    assert len(imported(ressint, write_rows(tmp_path / "t.csv", ",set", rows))["train"]) == 8


def test_a_sentence_stays_in_one_set_however_it_is_typed(imported, tmp_path):
    speaker = unicodedata.normalize("NFD", "José")
    rows = []
    for n in range(20):
        rows.append(f"a{n},José,1,voiced,El niño comió {n},a{n}.wav")
        rows.append(f"b{n},{speaker},1,voiced,el nino comio {n}.,b{n}.wav")
        rows.append(f"c{n},José,1,silent,El nino comio {n},")
        rows.append(f"d{n},José,1,silent,El niño comio {n},")
    sets = imported(ressint, write_rows(tmp_path / "t.csv", "", rows), read=read_takes)
    sets["test"] = sets.pop("test_silent") + sets.pop("test_voiced")
    assert disjoint({name: {take.id[1:] for take in takes} for name, takes in sets.items()})
    partners = {take.id: Path(take.audio).stem for takes in sets.values() for take in takes}
    assert len(partners) == 80 and (partners["c3"], partners["d3"]) == ("b3", "a3")


def test_a_recording_in_two_rows_is_left_out(imported, tmp_path, capsys):
    make_corpus(tmp_path, [f"{n}.flac" for n in range(12)])
    emg = np.random.default_rng(0).integers(-900, 900, (12, 500, 2), "i2")
    for n in range(12):
        np.save(tmp_path / f"{n}.npy", emg[n])
        (tmp_path / f"{n}.mp4").write_text(f"video {n}")
    soundfile.write(tmp_path / "emg.wav", emg[2], 2048)
    soundfile.write(tmp_path / "voice.wav", *soundfile.read(tmp_path / "4.flac"))
    shutil.copy(tmp_path / "6.mp4", tmp_path / "copy.mp4")
    rows = [f"v{n},ana,1,voiced,Frase {n},{n}.flac,{n}.npy,{n}.mp4" for n in range(12)]
    rows[1] = rows[1].replace("1.npy", "0.npy")
    rows[3] = rows[3].replace("3.npy", "emg.wav")
    rows[5] = rows[5].replace("5.flac", "voice.wav")
    rows[7] = rows[7].replace("7.mp4", "copy.mp4")
    rows.append(rows[8].replace("v8", "again"))
    rows.append("s9,ana,1,silent,Frase 9,9.flac,1.npy,7.mp4")
    rows.append("s10,ana,1,silent,Frase 10,,3.npy,")
    rows.append("s11,ana,1,silent,Frase 11,,,")
    sets = imported(ressint, write_rows(tmp_path / "t.csv", ",emg,video", rows))
    kept = set().union(*values(sets, "id").values())
    assert kept == {"v8", "v9", "v10", "v11", "s9", "s10", "s11"}
    assert "v3 has the same emg as v2, but another text or mode" in capsys.readouterr().err


def make_gaddy(root):
    (root / "emg_data/nonparallel_data/5-2").mkdir(parents=True)
    info = {"book": "a", "sentence_index": 1, "text": "Words."}
    (root / "emg_data/nonparallel_data/5-2/7_info.json").write_text(json.dumps(info))
    (root / "testset_largedev.json").write_text('{"dev": [], "test": []}')
    return root


@pytest.mark.parametrize("folder", [".", "silent_speech_alignments"])
def test_gaddys_alignments_may_be_left_packed(folder, imported, tmp_path):
    root = make_gaddy(tmp_path / "corpus")
    (root / folder).mkdir(exist_ok=True)
    (tmp_path / "grid").write_text("the phones")
    with tarfile.open(root / folder / "text_alignments.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "grid", "text_alignments/5-2/5-2_7_audio.TextGrid")
    before = set(root.rglob("*"))
    (take,) = imported(gaddy, root, read=read_takes)["train"]
    assert Path(take.textgrid).read_text() == "the phones"
    assert set(root.rglob("*")) == before


def test_gaddy_does_not_go_without_phones_quietly(imported, tmp_path, capsys):
    root = make_gaddy(tmp_path / "corpus")
    imported(gaddy, root)
    assert "has no text_alignments" in capsys.readouterr().err
    (root / "text_alignments").mkdir()
    assert gaddy.main([str(tmp_path / "data")]) == 1
    assert "holds no TextGrids" in only_error(capsys.readouterr().err)


def test_gaddy_pairs_by_sentence_and_holds_out_every_take(imported, shared, tmp_path):
    shutil.copytree(shared / "data/gaddy_metadata", corpus := tmp_path / "corpus")
    for folder in corpus.glob("**/"):
        folder.chmod(0o755)
    lists = json.loads((corpus / "testset_largedev.json").read_text())
    for number, (book, index) in enumerate([lists["dev"][0], lists["test"][0], ["other", 1]]):
        for folder, clip in (
            ("silent_parallel_data/9_silent", number),
            ("voiced_parallel_data/8", 5 - number),
        ):
            (corpus / "emg_data" / folder).mkdir(parents=True, exist_ok=True)
            info = {"book": book, "sentence_index": index, "text": "Words."}
            (corpus / "emg_data" / folder / f"{clip}_info.json").write_text(json.dumps(info))
    sets = imported(gaddy, corpus, read=read_takes)
    ids = values(sets, "id")
    assert (ids["valid"], ids["test_silent"]) == (
        {"silent-9_silent-0000"},
        {"silent-9_silent-0001"},
    )
    assert ids["train"] - {"voiced-5-5-0214"} == {"silent-9_silent-0002", "voiced-8-0003"}
    assert sets["test_silent"][0].audio.endswith("8/4_audio.flac")


def test_emg_uka(imported, shared):
    sets = imported(emg_uka, shared / "data/emg_uka", read=read_takes)
    assert (len(sets["test_audible_101"]), len(sets["test_silent"])) == (20, 20)
    texts = values(sets, "text")
    assert not (texts["train"] | texts["valid"]) & (
        texts["test_silent"] | texts["test_audible_101"]
    )
    # The alignments of recordings 001 and 003 drift, and must not pass for labels.
    assert {take.session for take in sets["train"] if take.textgrid} == {"101"}
    assert [bool(take.textgrid) for take in sets["test_silent_other_partner"]] == [True] * 20
    for take in sets["test_audible_101"]:
        samples, channels = np.load(take.emg).shape
        assert channels == 6 and samples / 600 == pytest.approx(
            soundfile.info(take.audio).duration, abs=0.02
        )


def test_grid(imported, shared):
    sets = imported(grid, shared / "data/grid", read=read_takes)
    assert len(sets["test"]) == 50 and disjoint(values(sets, "id"))
    assert all(len(take.text.split()) == 6 for take in sets["test"])


def test_the_corpora_give_their_words(shared, tmp_path):
    emg_uka.write_word_files(shared / "data/emg_uka", tmp_path)
    assert "\nand AE N D\nand AE N\n" in (tmp_path / "lexicon.txt").read_text()
    assert "ambulance" in (tmp_path / "words.txt").read_text().split()
    takes = grid.read_speaker(shared / "data/grid", "s1")
    grid.write_word_files(shared / "data/grid/alignments/s1", takes, tmp_path)
    assert (tmp_path / "words.ctm").read_text().startswith("s1-bbaf2n 1 0.950 0.230 bin\n")


def test_grid_needs_no_alignments(imported, tmp_path, capsys):
    (tmp_path / "s5").mkdir()
    for name in "bbaf2n", "lgwzza", "swiq9s", "intro":
        (tmp_path / f"s5/{name}.mpg").touch()
    texts = values(imported(grid, tmp_path, "--speaker", "s5"), "text")
    assert set().union(*texts.values()) == {
        "bin blue at f two now",
        "lay green with z zero again",
        "set white in q nine soon",
    }
    assert "intro.mpg spells no sentence" in capsys.readouterr().err


def test_grids_names_spell_what_its_alignments_say(shared):
    paths = list((shared / "data/grid/alignments/s1").glob("*.align"))
    assert len(paths) == 500
    for path in paths:
        assert grid.sentence_in_name(path.stem) == " ".join(
            word for *_, word in grid.word_times(path)
        )
