import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from espnet_cisbwe.chaos import detrended_fluctuation, lyapunov_exponents
from espnet_cisbwe.chaos.neighbours import _cuda_search, nearest_neighbours, search_on_device
from support import run


def lyapunov_by_loop(x, window, d, tau, horizon, theiler, eps):
    features = []
    for start in range(0, len(x) - window + 1, window):
        s = x[start : start + window]
        y = [s[j : j + (d - 1) * tau + 1 : tau] for j in range(window - (d - 1) * tau)]
        usable, rates = range(len(y) - horizon), []
        for j in usable:
            others = [k for k in usable if abs(k - j) > theiler]
            k = min(others, key=lambda k: np.linalg.norm(y[j] - y[k]))
            before, after = (np.linalg.norm(y[j + n] - y[k + n]) + eps for n in (0, horizon))
            rates.append(np.log(after / before) / horizon)
        features.append(np.mean(rates))
    return features


def dfa_by_loop(x, scale):
    profile, time, features = np.cumsum(x - x.mean()), np.arange(scale), []
    for start in range(0, len(x) - scale + 1, scale):
        window = profile[start : start + scale]
        trend = np.polyval(np.polyfit(time, window, 1), time)
        features.append(np.sqrt(np.mean((window - trend) ** 2)))
    return features


@pytest.mark.parametrize("settings", [(64, 4, 1, 4, 8), (128, 3, 2, 1, 5), (256, 1, 1, 2, 0)])
def test_lyapunov_equals_algorithm_1(speech, settings):
    # The noise breaks ties between 16-bit samples.
    x = speech[9000:9600] + np.random.default_rng(0).normal(0, 1e-4, 600)
    found = lyapunov_exponents(torch.tensor(x)[None], *settings, 1e-4)[0]
    np.testing.assert_allclose(found, lyapunov_by_loop(x, *settings, 1e-4), atol=1e-8)


@pytest.mark.parametrize("scale", [100, 200, 300, 500, 600])
def test_dfa_equals_algorithm_2(speech, scale):
    x = speech[8000:16000]
    found = detrended_fluctuation(torch.tensor(x)[None], scale)[0]
    np.testing.assert_allclose(found, dfa_by_loop(x.astype("f8"), scale), rtol=1e-3)


def test_the_logistic_map_has_exponent_ln_2():
    x = [0.3141]
    for _ in range(8191):
        x.append(4 * x[-1] * (1 - x[-1]))
    wave = torch.tensor([x], dtype=torch.float64)
    found = lyapunov_exponents(wave, 1024, dimension=1, horizon=1, eps=1e-9).mean()
    assert found == pytest.approx(np.log(2), abs=0.01)


@pytest.mark.parametrize(("summed", "expected"), [(False, 0.5), (True, 1.5)])
def test_dfa_exponents_of_noise_and_its_sum(summed, expected):
    wave = torch.randn(1, 300_000, generator=torch.Generator().manual_seed(0))
    wave = wave.cumsum(1) if summed else wave
    scales = [100, 200, 300, 500, 600]
    sizes = [detrended_fluctuation(wave, n).square().mean().sqrt() for n in scales]
    assert np.polyfit(np.log(scales), np.log(sizes), 1)[0] == pytest.approx(expected, abs=0.05)


def test_the_search_for_other_devices_finds_the_same_neighbours():
    vectors = torch.randn(40, 1000, 4, generator=torch.Generator().manual_seed(0))
    assert torch.equal(search_on_device(vectors, 8), nearest_neighbours(vectors, 8))


def test_the_triton_kernel_passes_its_trial_in_tritons_interpreter():
    pytest.importorskip("triton")
    script = "import torch; from espnet_cisbwe.chaos.neighbours import _cuda_search"
    script += "; print(_cuda_search(torch.device('cpu')).__name__)"
    assert run(sys.executable, "-c", script, TRITON_INTERPRET=1).stdout == "search_with_triton\n"


def test_a_kernel_that_is_wrong_is_not_used(monkeypatch, caplog):
    wrong = SimpleNamespace(search_with_triton=lambda x, theiler: search_on_device(x, theiler + 1))
    monkeypatch.setitem(sys.modules, "espnet_cisbwe.chaos.neighbours_triton", wrong)
    assert _cuda_search.__wrapped__(torch.device("cpu")) is search_on_device
    assert "wrong neighbours" in caplog.text


@pytest.mark.parametrize("feature", [lyapunov_exponents, detrended_fluctuation])
def test_features_stay_on_their_device(feature):
    # A meta tensor has no data, so any trip to the host would raise.
    wave = torch.empty(2, 512, device="meta", requires_grad=True)
    feature(wave, 128).sum().backward()
    assert wave.grad.device.type == "meta"


@pytest.mark.parametrize("feature", [lyapunov_exponents, detrended_fluctuation])
def test_gradients_match_finite_differences(feature):
    wave = torch.randn(1, 64, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    assert torch.autograd.gradcheck(lambda x: feature(x, 32), wave.requires_grad_())


def test_no_distance_matrix_is_kept_for_the_backward_pass():
    sizes = []
    with torch.autograd.graph.saved_tensors_hooks(
        lambda x: sizes.append(x.numel()), lambda _: None
    ):
        lyapunov_exponents(torch.randn(1, 1024, requires_grad=True), 1024)
    assert max(sizes) <= 1024
