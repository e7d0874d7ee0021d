"""The results page and the listening test, opened as files in a real browser."""

import base64
import io
import json
import re

import numpy as np
import pytest
import soundfile
from PIL import Image
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from browser import PHONE_WIDTH, open_browser
from espnet_cisbwe.bin import listen
from espnet_cisbwe.dsp.resample import through_rate
from espnet_cisbwe.metrics.listening.blinding import make_test
from espnet_cisbwe.metrics.page import Example, write_page
from espnet_cisbwe.metrics.report import TestSetReport
from support import band_db

pytestmark = pytest.mark.xdist_group("browser")
FS = 16000


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module")
def running_browser(downloads):
    browser = open_browser(downloads)
    yield browser
    browser.quit()


@pytest.fixture
def browser(running_browser):
    running_browser.get_log("browser")
    yield running_browser
    log = running_browser.get_log("browser")
    running_browser.execute_script("localStorage.clear()")
    assert [entry for entry in log if entry["source"] == "javascript"] == []


def versions(seed=0, seconds=0.1):
    noise = 0.1 * np.random.default_rng(seed).standard_normal(round(seconds * FS), np.float32)
    return {"muffled": through_rate(noise, FS, 4000), "bright": noise}


def write_test(folder, kinds=("ab",), seconds=0.1):
    waves = {f"u{seed}": versions(seed, seconds) for seed in range(2)}
    make_test(waves, FS, [("muffled", "bright")], kinds).write(folder / "test.html")
    return folder / "test.html"


def wait(browser, condition):
    return WebDriverWait(browser, 30, poll_frequency=0.03).until(lambda _: condition())


def text(browser):
    return browser.execute_script("return document.body.innerText")


def button(browser, label):
    found = browser.find_elements(By.XPATH, f"//button[starts-with(., '{label}')]")
    (shown,) = [each for each in found if each.is_displayed()]
    return shown


def start(browser, page):
    browser.get(page.as_uri())
    button(browser, "Start").click()


def hear(browser, *labels):
    for label in labels:
        button(browser, label).click()
        wait(browser, lambda label=label: f"{label} again" in text(browser))


def is_bright(browser, side):
    """Tell the systems apart as a listener does, by the sound alone."""
    source = browser.find_elements(By.TAG_NAME, "audio")[side].get_attribute("src")
    wave, fs = soundfile.read(io.BytesIO(base64.b64decode(source.split(",")[1])))
    return band_db(wave, fs, 5000, 7000) > band_db(wave, fs, 500, 1500) - 10


def download(browser, downloads, label):
    for earlier in downloads.iterdir():
        earlier.unlink()
    button(browser, label).click()
    return wait(browser, lambda: next(downloads.glob("answers_*.json"), None))


def fits_the_screen(browser):
    script = "const page = document.documentElement; return [page.scrollWidth, innerWidth]"
    content, screen = browser.execute_script(script)
    return content <= screen == PHONE_WIDTH


def test_a_listener_s_answers_reach_the_pooled_table(browser, downloads, tmp_path, capsys):
    page = write_test(tmp_path, ("mos", "ab"))
    (tmp_path / "elsewhere").mkdir()
    browser.get(page.rename(tmp_path / "elsewhere/sent.html").as_uri())
    assert "headphones" in text(browser) and "6 questions" in text(browser)
    button(browser, "Start").click()
    for _ in range(4):
        hear(browser, "Play")
        button(browser, "5" if is_bright(browser, 0) else "2").click()
    for _ in range(2):
        assert fits_the_screen(browser)
        hear(browser, "Play A", "Play B")
        button(browser, "A is" if is_bright(browser, 0) else "B is").click()
    answers = download(browser, downloads, "Download my answers")
    assert not re.search("muffled|bright", browser.page_source + answers.read_text())

    assert listen.main(["pool", str(tmp_path / "test.key.json"), str(answers)]) == 0
    table = capsys.readouterr().out
    assert "| muffled | 2.000" in table and "| bright | 5.000" in table
    assert "| bright against muffled | 2 | 0 | 0 |" in table and "better" not in table

    button(browser, "Start again").click()
    browser.switch_to.alert.accept()
    button(browser, "Start").click()
    assert "Question 1 of 6" in text(browser)


def test_only_a_pair_that_was_heard_to_the_end_gets_a_vote(browser, tmp_path):
    start(browser, write_test(tmp_path))
    hear(browser, "Play A")
    button(browser, "A is").click()
    assert "Question 1 of 2" in text(browser)
    hear(browser, "Play B")
    ActionChains(browser).double_click(button(browser, "A is")).perform()
    assert "Question 2 of 2" in text(browser)
    hear(browser, "Play A", "Play B")
    ActionChains(browser).double_click(button(browser, "A is")).perform()
    assert "Thank you" in text(browser)

    start(browser, write_test(tmp_path, seconds=15))
    button(browser, "Play A").click()
    button(browser, "Play B").click()
    wait(browser, lambda: "Playing B" in text(browser))
    assert "Playing A" not in text(browser) and "again" not in text(browser)
    assert not button(browser, "No preference").is_enabled()


def test_answers_survive_a_reload_the_back_button_and_a_second_tab(browser, downloads, tmp_path):
    page = write_test(tmp_path)
    (tmp_path / "other.html").write_text("another page")
    browser.get((tmp_path / "other.html").as_uri())
    start(browser, page)
    hear(browser, "Play A", "Play B")
    button(browser, "No preference").click()
    sides = browser.find_element(By.TAG_NAME, "audio").get_attribute("src")
    browser.refresh()
    browser.back()
    assert text(browser) == "another page"
    browser.forward()
    assert "Question 2 of 2" in text(browser)
    assert browser.find_element(By.TAG_NAME, "audio").get_attribute("src") == sides
    saved = json.loads(download(browser, downloads, "Download answers so far").read_text())
    assert list(saved["answers"].values()) == ["same"]

    first_tab = browser.current_window_handle
    browser.switch_to.new_window("tab")
    browser.get(page.as_uri())
    button(browser, "Undo").click()
    browser.close()
    browser.switch_to.window(first_tab)
    wait(browser, lambda: "Question 1 of 2" in text(browser))


def test_audio_that_will_not_play_gives_no_preference(browser, downloads, tmp_path, capsys):
    page = write_test(tmp_path)
    html = page.read_text()
    page.write_text(html.replace('"UklGR', '"AAAAA'))  # Each WAV file loses its "RIFF".
    start(browser, page)
    for _ in range(2):
        wait(browser, lambda: "would not play" in text(browser))
        assert not button(browser, "A is").is_enabled()
        button(browser, "Skip").click()
    answers = download(browser, downloads, "Download my answers")
    assert listen.main(["pool", str(tmp_path / "test.key.json"), str(answers)]) == 1
    assert "no rating and no preference" in capsys.readouterr().err

    page.write_text(html[: html.rindex("UklGR")])
    browser.refresh()
    assert "the file is incomplete" in text(browser) and "Start" not in text(browser)


def test_the_results_page_explains_judges_and_plays_on_a_phone(browser, tmp_path):
    rng = np.random.default_rng(0)
    utterances = {}
    for index in range(20):
        before = {"lsd": 3, "pesq": 3, "stoi": 0.9, "level": -40, "novel": 1}
        after = {"lsd": 1, "pesq": 2, "stoi": 0.9 + (-1) ** index / 20, "level": 3, "novel": 2}
        utterances[f"u{index}"] = {
            system: {name: (value + rng.normal() / 1000, 1) for name, value in values.items()}
            for system, values in {"input": before, "output": after}.items()
        }
    waves = dict(zip(["input", "output"], versions(seconds=15).values(), strict=True))
    examples = [Example("<b>" + "long" * 30, "</script><i>", waves, FS)]
    write_page(tmp_path, "<u>bwe_x", {"test": TestSetReport(utterances)}, ["<s>"], examples)
    browser.get((tmp_path / "index.html").as_uri())

    assert browser.title == "Results of <u>bwe_x" and "</script><i>" in text(browser)
    assert browser.find_elements(By.CSS_SELECTOR, "b, i, u, s") == []
    rows = [row.text for row in browser.find_elements(By.CSS_SELECTOR, "tbody tr")]
    verdicts = [re.findall("better|worse|unclear", row) for row in rows]
    assert verdicts == [["better"], ["worse"], ["unclear"], ["better"], []]
    assert "Log-spectral distance" in rows[0] and "-90 dB" in text(browser)
    assert fits_the_screen(browser)

    top_and_bottom = np.array(Image.open(tmp_path / "0_0.png"))[[30, -30]].mean(axis=1)
    assert top_and_bottom[0] < 20 and top_and_bottom[1] > 180
    players = browser.find_elements(By.TAG_NAME, "audio")
    for player in players:
        assert player.size["width"] > 300
        wait(browser, lambda player=player: player.get_property("readyState"))
        browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", player)
        play_button = 25 - player.size["width"] // 2
        ActionChains(browser).move_to_element_with_offset(player, play_button, 0).click().perform()
        wait(browser, lambda player=player: player.get_property("currentTime") > 0)
    assert players[0].get_property("paused") and not players[0].get_property("ended")

    browser.find_element(By.PARTIAL_LINK_TEXT, "listening test").click()
    wait(browser, lambda: "3 questions" in text(browser))
