import csv
import json

import librosa
import numpy as np
import pytest
import soundfile
import torch
import visqol
from torchmetrics.functional import audio as reference_metrics

from espnet_cisbwe.dsp.resample import resample, through_rate
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.kaldi import read_table
from espnet_cisbwe.metrics import signal, spellings
from espnet_cisbwe.metrics.extension import METRICS, ExtensionScorer
from espnet_cisbwe.metrics.nisqa import load_nisqa
from espnet_cisbwe.metrics.recognisers import load_recogniser
from espnet_cisbwe.metrics.report import TestSetReport, write_reports
from espnet_cisbwe.metrics.scores import pool
from espnet_cisbwe.metrics.spellings import spelling_note
from espnet_cisbwe.metrics.text import error_counts
from support import SPEECH


def test_lsd_equals_its_definition(speech):
    narrow = through_rate(speech, 16000, 4000)
    first, second = (
        np.log10(
            (np.abs(librosa.stft(x, n_fft=2048, hop_length=512, pad_mode="reflect")) ** 2).clip(
                1e-8
            )
        )
        for x in (narrow, speech)
    )
    expected = np.sqrt(((first - second) ** 2).mean(0)).mean()
    assert signal.lsd(narrow, speech) == pytest.approx(expected, rel=1e-4)


def test_si_sdr_and_si_snr_equal_torchmetrics(speech):
    noisy = 0.5 * through_rate(speech, 16000, 4000) + 0.01
    pair = torch.tensor(noisy), torch.tensor(speech)
    expected = reference_metrics.scale_invariant_signal_distortion_ratio(*pair).item()
    assert signal.si_sdr(noisy, speech) == pytest.approx(expected, abs=0.01)
    expected = reference_metrics.scale_invariant_signal_noise_ratio(*pair).item()
    assert signal.si_snr(noisy, speech) == pytest.approx(expected, abs=0.01)


def test_visqol_equals_its_package_on_files_at_any_rate(speech, tmp_path):
    narrow = through_rate(speech, 16000, 4000)
    soundfile.write(tmp_path / "narrow.wav", narrow, 16000, "FLOAT")
    meter = visqol.VisqolApi()
    meter.create(mode="speech", use_lattice_model=False)
    expected = meter.measure(str(SPEECH / "cori_02.flac"), str(tmp_path / "narrow.wav")).moslqo
    assert 1 < expected < 4.5
    assert signal.visqol(narrow, speech, 16000) == pytest.approx(expected, abs=1e-3)
    at_48k = [resample(wave, 16000, 48000) for wave in (narrow, speech)]
    assert signal.visqol(*at_48k, 48000) == pytest.approx(expected, abs=0.1)


def test_level_measures_only_the_octave_above_the_cutoff():
    time = np.arange(16000) / 16000
    below, inside, higher, above = np.sin(2 * np.pi * np.outer([1000, 2500, 3500, 6000], time))
    reference = below + inside + higher + above
    output = 2 * below + 0.1 * inside + 0.5 * higher + 3 * above
    score = ExtensionScorer(["level"], None, None)
    whole = score(output, reference, 16000, cutoff=2000)["level"][0]
    assert whole == pytest.approx(10 * np.log10((0.1**2 + 0.5**2) / 2), abs=0.05)
    limited = score(output, reference, 16000, bandwidth=3000, cutoff=2000)["level"][0]
    assert limited == pytest.approx(-20, abs=0.5)
    assert "nothing above" in score(output, reference, 16000, bandwidth=3000, cutoff=3000)["level"]


def test_scores_stop_at_the_references_bandwidth(speech):
    score = ExtensionScorer(["lsd", "pesq", "stoi"], None, None)
    cut = through_rate(speech, 16000, 12000)
    limited = {name: value for name, (value, _) in score(speech, cut, 16000, None, 5000).items()}
    assert limited == pytest.approx({"lsd": 0, "pesq": 4.64, "stoi": 1}, abs=0.02)
    assert score(speech, cut, 16000)["lsd"][0] > 1


def test_what_cannot_be_measured_has_a_reason(speech):
    score = ExtensionScorer([m for m in METRICS if m != "nisqa"], None, None)
    found = score(speech[9000:11000], speech[9000:11000], 16000)
    assert "1/4 of a second" in found["pesq"] and "0.4 s" in found["stoi"]
    assert "1 s of speech" in found["visqol"] and "cut-off" in found["level"]
    assert found["wer"] == found["cer"] == "no transcript"


def test_error_counts_keep_accents_and_drop_punctuation():
    assert error_counts("¡El ano, sí!", "el AÑO sí", "es") == {"wer": (1, 3), "cer": (1, 9)}
    assert error_counts("Press 21.", "press twenty one", "en")["wer"] == (0, 2)


def test_spellings_come_from_the_recognisers_folder(speech, tmp_path):
    (tmp_path / "normalizer.json").write_text('{"shewn": "shown"}')
    score = ExtensionScorer(["wer"], lambda wave, fs: "As shown.", "en", str(tmp_path))
    assert score(speech, speech, 16000, "as shewn") == {"wer": (0, 2)}
    assert "same word" in spelling_note(str(tmp_path))


def test_a_report_says_when_there_is_no_spelling_map(tmp_path, monkeypatch):
    monkeypatch.setattr(spellings, "DEFAULT_RECOGNISER", str(tmp_path))
    assert "count as errors" in spelling_note(str(tmp_path))


def test_rates_are_pooled_and_intervals_are_as_theory_says():
    assert pool([(1, 1), (0, 9), "missing"])[::3] == (0.1, 2)
    values = np.random.default_rng(0).normal(size=400)
    estimate = pool([(v, 1) for v in values])
    assert estimate.high - estimate.low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.1)
    paired = pool([(v + 1, 1) for v in values], [(v, 1) for v in values])
    assert paired[:3] == pytest.approx((1, 1, 1))


def test_reports_count_the_missing_and_keep_text_as_text(tmp_path):
    scores = {"lsd": (2.0, 1), "wer": "no transcript"}
    reports = {"test": TestSetReport({"=1+1": {"input": scores, "output": scores}})}
    assert "wer of output is missing for 1 of 1: no transcript" in write_reports(
        tmp_path, reports, []
    )
    assert json.loads((tmp_path / "results.json").read_text())["test"]["output"] == {"lsd": 2.0}
    assert list(csv.reader((tmp_path / "scores.csv").read_text().splitlines()))[1][1] == "'=1+1"


def test_nisqa_prefers_wideband_speech(shared, real_speech, monkeypatch):
    monkeypatch.setattr(reference_metrics.nisqa, "NISQA_DIR", str(shared / "data"))
    nisqa = load_nisqa()
    assert nisqa(real_speech, 48000) > nisqa(through_rate(real_speech, 48000, 4000), 48000) + 1
    for samples in 480, 60 * 48000:
        with pytest.raises(InputError, match="NISQA takes"):
            nisqa(np.resize(real_speech, samples), 48000)


def test_whisper_transcribes(speech, tmp_path):
    try:
        recognise = load_recogniser("openai/whisper-tiny", "en")
    except InputError as error:
        pytest.skip(str(error))
    text = read_table(SPEECH / "text")["cori_02"]
    errors, characters = error_counts(recognise(speech, 16000), text, "en")["cer"]
    assert errors / characters < 0.2
    british = "The grey colour of the archaeology centre"
    american = "The gray color of the archeology center"
    assert error_counts(american, british, "en", "openai/whisper-tiny")["wer"] == (0, 7)
    # A recogniser without a map of its own borrows the default one's.
    assert error_counts(american, british, "en", str(tmp_path))["wer"] == (0, 7)
