import json
import shutil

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
from espnet_cisbwe.io.kaldi import read_data_dir
from espnet_cisbwe.ssi.takes import read_takes
from support import only_error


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
