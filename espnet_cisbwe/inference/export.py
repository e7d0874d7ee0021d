"""Export to ONNX: waveform in, waveform out, from the torch modules themselves."""

import dataclasses
import io
import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from espnet_cisbwe.bwe.generators import CausalGenerator, Generator
from espnet_cisbwe.bwe.history import History
from espnet_cisbwe.bwe.resampler import Resampler
from espnet_cisbwe.dsp.resample import PASSBAND
from espnet_cisbwe.errors import InputError, import_extra
from espnet_cisbwe.inference.engine import METADATA_KEY, ModelFacts
from espnet_cisbwe.io.files import atomic_path


class _Graph(nn.Module):
    """A generator with plain tensors for inputs and outputs; a History travels flattened."""

    def __init__(self, generator: Generator, resampler: nn.Module) -> None:
        super().__init__()
        self.generator, self.resampler = generator, resampler
        history = History()
        if isinstance(generator, CausalGenerator):
            generator.step(torch.zeros(1, generator.hop), torch.full((1,), 2000.0), history)
        self.shapes = [tuple(x.shape[1:]) for x in history.kept]
        self.sizes = [x.numel() for x in history.kept]

    def forward(self, wave: Tensor, cutoff: Tensor, *streaming: Tensor) -> Any:
        wave, cutoff = self.resampler(wave), cutoff.expand(wave.shape[0])
        if not isinstance(self.generator, CausalGenerator):
            # Adding the cut-off keeps it among the inputs of a generator that ignores it.
            return self.generator(wave, cutoff).wave + 0 * cutoff[:, None]
        state, lag = streaming
        parts = state.expand(wave.shape[0], sum(self.sizes)).split(self.sizes, 1)
        history = History([x.reshape(-1, *s) for x, s in zip(parts, self.shapes, strict=True)])
        extended = self.generator.flushed(wave, cutoff, history, lag)
        return extended, torch.cat([x.flatten(1) for x in history.kept], 1)


def _share_constants(model: Any, onnx: Any) -> None:
    """Tracing stores a table once for each use; keep only the first."""
    first_output: dict[bytes, str] = {}
    for node in model.graph.node:
        if node.op_type == "Constant" and node.attribute[0].t.ByteSize() > 1000:
            first = first_output.setdefault(node.attribute[0].t.SerializeToString(), node.output[0])
            if first != node.output[0]:
                node.CopyFrom(onnx.helper.make_node("Identity", [first], node.output, node.name))


def _quantise(model: Any, scratch: Path) -> Any:
    """Eight bits for the lattice's matrices. Transforms and heads keep their precision."""
    from onnxruntime.quantization import quantize_dynamic

    inner = [n.name for n in model.graph.node if "lattice" in n.name or "_blocks" in n.name]
    quantize_dynamic(
        model, scratch, ["MatMul"], per_channel=True, reduce_range=True, nodes_to_quantize=inner
    )
    return import_extra("onnx", "export").load(scratch, format="protobuf")


def export_onnx(
    generator: Generator,
    facts: ModelFacts,
    path: Path,
    input_fs: int | None = None,
    int8: bool = False,
) -> None:
    """Write a graph whose only required input is `wave`; docs/inference.md lists the rest.

    Args:
        input_fs: The rate of `wave`, if the graph is to resample it.
    """
    onnx = import_extra("onnx", "export")
    input_fs = input_fs or facts.fs
    if not 0 < input_fs <= facts.fs:
        raise InputError(f"input_fs is {input_fs}, but the model's own rate is {facts.fs}")
    graph = _Graph(generator, Resampler(input_fs, facts.fs)).eval()

    inputs = {"wave": torch.zeros(2, input_fs), "cutoff": torch.full((2,), 2000.0)}
    axes = {"wave": {0: "batch", 1: "samples"}, "extended": {0: "batch", 1: "extended_samples"}}
    axes["cutoff"] = {0: "cutoffs"}
    defaults: dict[str, np.ndarray] = {}
    if input_fs < facts.fs or facts.cutoffs[0] == facts.cutoffs[1]:
        defaults["cutoff"] = np.array([min(PASSBAND * input_fs / 2, facts.cutoffs[1])], "f4")
    if facts.causal:
        inputs |= {"state": torch.zeros(2, sum(graph.sizes)), "lag": torch.tensor(facts.look_ahead)}
        axes |= {"state": {0: "states", 1: "state_size"}, "next_state": {0: "batch"}}
        defaults |= {"state": np.zeros((1, 1), "f4"), "lag": np.array(facts.look_ahead)}

    traced = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # The tracer warns of every constant that it meets.
        torch.onnx.export(
            graph,
            tuple(inputs.values()),
            traced,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=20,
            input_names=list(inputs),
            output_names=["extended", "next_state"][: 1 + facts.causal],
            dynamic_axes=axes,
        )
    model = onnx.load_from_string(traced.getvalue())
    _share_constants(model, onnx)
    with atomic_path(path) as partial:
        if int8:
            model = _quantise(model, partial)
        # In ONNX, an input that is also an initialiser is optional.
        model.graph.initializer.extend(
            onnx.numpy_helper.from_array(v, k) for k, v in defaults.items()
        )
        described = json.dumps({**dataclasses.asdict(facts), "input_fs": input_fs})
        onnx.helper.set_model_props(model, {METADATA_KEY: described})
        partial.write_bytes(model.SerializeToString())
