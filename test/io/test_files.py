from espnet_cisbwe.io.files import count_other_files, find_files


def test_a_search_accounts_for_every_visible_file(tmp_path):
    for name in "a.WAV", "b/c.wav", "b/d.txt", "e.TXT", "README", ".hidden.txt", ".git/f.wav":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert find_files(tmp_path, {".wav"}) == [tmp_path / "a.WAV", tmp_path / "b/c.wav"]
    assert count_other_files(tmp_path, {".wav"}) == {".txt": 2, "": 1}
