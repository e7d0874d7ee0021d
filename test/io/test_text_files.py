import contextlib
import csv
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.config import read_config, with_overrides
from espnet_cisbwe.io.files import read_json, write_json
from espnet_cisbwe.io.kaldi import Utterance, read_data_dir, read_scp, write_data_dir
from espnet_cisbwe.io.tables import read_rows


@pytest.mark.parametrize(
    "text",
    [
        "a /x y.wav\nb z.wav\n",
        "\ufeffa /x y.wav\r\nb z.wav",
        "\n  a\t/x y.wav \n\n\nb   z.wav\n \n",
        'a "/x y.wav"\rb z.wav\r',
    ],
)
def test_scp_as_people_save_it(text, tmp_path):
    (tmp_path / "wav.scp").write_bytes(text.encode())
    assert read_scp(tmp_path / "wav.scp") == {"a": "/x y.wav", "b": "z.wav"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a x\na y\n", "line 2: a is listed twice"),
        (b"a,x.wav\n", "an id, a space and a value"),
        ("a x\n".encode("utf-16"), "not UTF-8"),
        ("a café.wav\n".encode("latin-1"), "line 1 is not UTF-8"),
    ],
)
def test_an_ambiguous_scp_names_the_cause(content, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "wav.scp").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_scp(tmp_path / "wav.scp")


def test_latin_1_names_keep_their_bytes_and_give_valid_ids(tmp_path):
    name = os.fsdecode(b"caf\xe9")
    audio = tmp_path / f"{name}.wav"
    audio.touch()
    write_data_dir(tmp_path, [Utterance(f"{name}-1", name, str(audio), "é", (name, 0.0, 1.0))])
    assert (tmp_path / "wav.scp").read_bytes() == b"caf%E9 " + bytes(audio) + b"\n"
    expected = Utterance("caf%E9-1", "caf%E9", str(audio), "é", ("caf%E9", 0.0, 1.0))
    assert read_data_dir(tmp_path) == [expected]
    write_json(tmp_path / "a.json", [str(audio)])
    assert read_json(tmp_path / "a.json") == [str(audio)]


def test_a_latin_1_name_is_read_after_its_corpus_has_gone(tmp_path):
    audio = tmp_path / os.fsdecode(b"Jos\xe9/1.wav")
    (tmp_path / "wav.scp").write_bytes(b"a " + bytes(audio))
    assert read_scp(tmp_path / "wav.scp") == {"a": str(audio)}
    (tmp_path / "José").mkdir()
    (tmp_path / "José/1.wav").touch()
    with pytest.raises(InputError, match="line 1 is not UTF-8"):
        read_scp(tmp_path / "wav.scp")


def test_latin_1_ids_are_read_but_a_latin_1_transcript_is_refused(tmp_path):
    (tmp_path / "wav.scp").write_bytes(b"caf\xe9 a.wav\n")
    (tmp_path / "utt2spk").write_bytes(b"caf\xe9 jos\xe9\n")
    assert read_data_dir(tmp_path) == [Utterance("caf%E9", "jos%E9", "a.wav")]
    (tmp_path / "text").write_bytes(b"caf\xe9 s\xed\n")
    with pytest.raises(InputError, match="text, line 1 is not UTF-8"):
        read_data_dir(tmp_path)


def test_a_data_directory_has_kaldis_form(tmp_path):
    utterances = [
        Utterance("s-1", "s", "/r.wav", "año uno", ("r", 0.0, 1.5)),
        Utterance("s-2", "s", "/r.wav", None, ("r", 1.5, 3.0)),
    ]
    write_data_dir(tmp_path, utterances[::-1])
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "wav.scp": "r /r.wav\n",
        "segments": "s-1 r 0.0 1.5\ns-2 r 1.5 3.0\n",
        "text": "s-1 año uno\n",
        "utt2spk": "s-1 s\ns-2 s\n",
        "spk2utt": "s s-1 s-2\n",
    }
    assert read_data_dir(tmp_path) == utterances


@pytest.mark.parametrize(
    "text",
    [
        'id,text\n1,"sí, no"\n',
        "\ufeffsep=;\r\nID;Text\r\n;\r\n1;sí, no\r\n",
        "My takes\n\n Id \t TEXT\t\n1\tsí, no\t\n",
    ],
)
def test_tables_as_spreadsheets_save_them(text, tmp_path):
    (tmp_path / "t.csv").write_bytes(text.encode())
    ((_, row),) = read_rows(tmp_path / "t.csv", ["id", "text"])
    assert (row["id"], row["text"]) == ("1", "sí, no")


@pytest.mark.parametrize("columns", [["id", "text", "emg"], ["id", "emg", "text"]])
def test_quotes_in_a_typed_tsv_are_text(columns, tmp_path):
    texts = ['"Ven aquí.', "Ya voy.", 'Dijo, "no', 'Ahora."', '"Sí", dijo', '"']
    rows = [{"id": str(n), "text": text, "emg": f"{n}.npy"} for n, text in enumerate(texts)]
    lines = [columns, *([row[column] for column in columns] for row in rows)]
    (tmp_path / "t.tsv").write_text("\n".join(map("\t".join, lines)))
    assert read_rows(tmp_path / "t.tsv", columns) == list(enumerate(rows, 2))


@pytest.mark.parametrize("dialect", ["excel", "excel-tab"])
def test_a_spreadsheets_quotes_are_undone(dialect, tmp_path):
    texts = ['"Ven aquí.', 'Sí,\n"ya" voy', 'Ahora."']
    with (tmp_path / "t.csv").open("w", newline="") as file:
        rows = [[n, text, ""] for n, text in enumerate(texts)]
        csv.writer(file, dialect).writerows([["id", "text", "emg"], *rows])
    assert [row["text"] for _, row in read_rows(tmp_path / "t.csv", ["id", "text"])] == texts


@pytest.mark.parametrize("rest", ["", "\n2,Ya,2.npy", '\n2,Ya.",2.npy\n3,No,3.npy'])
def test_an_open_quote_in_a_csv_is_refused(rest, tmp_path):
    (tmp_path / "t.csv").write_text(f'id,text,emg\n1,"Ven,1.npy{rest}')
    with pytest.raises(InputError, match="line 2: a cell opens a quote"):
        read_rows(tmp_path / "t.csv", ["id", "text"])


def test_an_unquoted_separator_is_refused(tmp_path):
    (tmp_path / "t.csv").write_text("id,text\n1,sí, no\n")
    with pytest.raises(InputError, match="line 2: 3 cells under 2 columns"):
        read_rows(tmp_path / "t.csv", ["id", "text"])


def test_configs_inherit(tmp_path):
    (tmp_path / "a.yaml").write_text("x: p\nx_conf: {k: 1}\ny: p\ny_conf: {k: 1}\nlr: 2e-4\nl: [1]")
    (tmp_path / "b.yaml").write_text("base: a.yaml\nx_conf: {j: 2}\ny: q\nl: [2]")
    config = read_config(tmp_path / "b.yaml")
    assert config == {"x": "p", "x_conf": {"k": 1, "j": 2}, "y": "q", "lr": 0.0002, "l": [2]}
    changed = with_overrides(config, ["--x_conf", "k=3", "--lr=1"])
    assert changed == config | {"x_conf": {"k": 3, "j": 2}, "lr": 1}
    assert with_overrides(config, ["--x_conf", "{k: 3}", "--lr=1"]) == changed


@pytest.mark.parametrize(
    ("text", "cause"), [("a: 1\na: 2", "repeats a"), ("base: c.yaml", "own base")]
)
def test_bad_configs(text, cause, tmp_path):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_config(tmp_path / "c.yaml")


WORDS = ["id", "text", "base", "a", "1", "-1", "nan", "1e", *' \t\n\r,;:"[]{}&*!\0é']


@given(st.lists(st.sampled_from(WORDS), max_size=30).map("".join))
def test_parsers_read_or_explain_any_text(tmp_path_factory, text):
    folder = tmp_path_factory.mktemp("fuzz")
    for name, content in {"wav.scp": "a x", "segments": text, "text": text}.items():
        (folder / name).write_text(content)
    path = folder / "text"
    for parse in (
        lambda: read_data_dir(folder),
        lambda: read_scp(path),
        lambda: read_config(path),
        lambda: read_rows(path, ["id"]),
    ):
        with contextlib.suppress(InputError):
            assert isinstance(parse(), list | dict)
