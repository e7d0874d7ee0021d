"""Every fast path gives the plain one's output."""

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from espnet_cisbwe import BandwidthExtender
from espnet_cisbwe.bin import export
from espnet_cisbwe.bwe.generators import GENERATORS
from espnet_cisbwe.dsp.resample import resample, through_rate
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.inference.engine import ModelFacts, OnnxEngine
from espnet_cisbwe.inference.export import export_onnx
from espnet_cisbwe.inference.torch_engine import TorchEngine, load_generator
from espnet_cisbwe.io.model_files import find_model
from support import snr


def test_the_bundled_graph_is_the_bundled_weights(extender, speech):
    plain = TorchEngine(*load_generator(find_model()))
    for options in {}, {"denoise": True, "strength": 0.5}:
        expected = BandwidthExtender(plain)(speech, 16000, **options)
        assert snr(extender(speech, 16000, **options), expected) > 80
    found = extender(speech, 16000, 7000)
    assert snr(found, BandwidthExtender(plain)(speech, 16000, 7000)) > 90
    in_one_piece = plain.whole(resample(speech, 16000, 48000)[None], np.array([7000], "f4"))
    assert snr(found, in_one_piece[0]) > 90


def test_the_wideband_graph_is_the_same_weights(speech):
    call = resample(speech, 16000, 8000)
    plain = TorchEngine(*load_generator(find_model(), wideband=True))
    exported = BandwidthExtender.from_pretrained(fs=16000)
    assert plain.facts.fs == exported.engine.facts.fs == 16000
    assert snr(exported(call, 8000), BandwidthExtender(plain)(call, 8000)) > 80


def test_an_export_runs_on_its_own_at_any_length(extender, speech, tmp_path):
    assert export.main(["-o", str(tmp_path / "m.onnx"), "--input_fs", "8000"]) == 0
    session, call = onnxruntime.InferenceSession(tmp_path / "m.onnx"), resample(speech, 16000, 8000)
    for wave in call, call[5000:6001]:
        wave = wave * np.hanning(len(wave)).astype("f4")
        (found,) = session.run(["extended"], {"wave": np.stack([wave] * 3)})
        assert snr(found[2], extender(wave, 8000)) > 50
    assert session.run(["extended"], {"wave": call[None, :1]})[0].shape == (1, 6)


def test_the_reduced_precision_used_on_gpus_is_harmless(speech):
    generator, _ = load_generator(find_model())
    wave, cutoff = (
        torch.tensor(resample(through_rate(speech, 16000, 8000), 16000, 48000))[None],
        torch.tensor([3828.0]),
    )
    with torch.no_grad():
        exact = generator(wave, cutoff).wave
        with torch.autocast("cpu", torch.bfloat16):
            assert snr(generator(wave, cutoff).wave - wave, exact - wave) > 25


def small(name):
    torch.manual_seed(0)
    conf = {"width": 32, "blocks": 1} | ({"span": 10} if name == "cisbwe" else {})
    generator = GENERATORS.build(name, conf, 16000).eval()
    return generator, ModelFacts(16000, generator.hop, generator.look_ahead, False, (1914, 1914))


@pytest.mark.parametrize(("name", "int8"), [("cisbwe", False), ("ap_bwe", False), ("cisbwe", True)])
def test_published_models_export_and_run_in_chunks(name, int8, speech, tmp_path):
    # The noise keeps every bin's phase from hanging on rounding.
    wave = speech[:20011] + np.random.default_rng(0).normal(0, 0.01, 20011).astype("f4")
    generator, facts = small(name)
    export_onnx(generator, facts, tmp_path / "m.onnx", int8=int8)
    plain, exported = TorchEngine(generator, facts), OnnxEngine(tmp_path / "m.onnx")
    expected = plain.whole(wave[None], np.zeros(1, "f4"))[0]
    for engine, least in (plain, 70), (exported, 20 if int8 else 50):
        engine.chunk_seconds = 0.3
        assert snr(BandwidthExtender(engine)(wave, 16000, 1914), expected) > least
        assert len(BandwidthExtender(engine)(wave[:20], 16000, 1914)) == 20


def test_int8_rounds_only_what_the_generator_allows(tmp_path):
    generator, facts = small("ap_bwe")
    export_onnx(generator, facts, tmp_path / "m.onnx", int8=True)
    kinds = [node.op_type for node in onnx.load(tmp_path / "m.onnx").graph.node]
    assert kinds.count("MatMulInteger") == 4  # Two layers in each stream's one block.
    generator.quantisable = list
    with pytest.raises(InputError, match="no linear layer"):
        export_onnx(generator, facts, tmp_path / "m.onnx", int8=True)


def test_any_model_has_a_strength_but_only_a_listener_denoises(speech):
    extender = BandwidthExtender(TorchEngine(*small("ap_bwe")))
    wave = speech[:8000]
    halfway = (wave + extender(wave, 16000, 1914)) / 2
    assert snr(extender(wave, 16000, 1914, strength=0.5), halfway) > 100
    with pytest.raises(InputError, match="cannot remove noise"):
        extender(wave, 16000, 1914, denoise=True)


def test_a_fixed_rate_model_refuses_other_input(speech):
    with pytest.raises(InputError, match="trained for cut-offs of 1914 Hz"):
        BandwidthExtender(TorchEngine(*small("ap_bwe")))(resample(speech, 16000, 8000), 8000)
