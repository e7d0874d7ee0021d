"""Export to ONNX: waveform in, waveform out, captured from the torch modules themselves."""

import dataclasses
import json
import logging
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from espnet_cisbwe.bwe.generators import CausalGenerator, Generator
from espnet_cisbwe.dsp.resample import PASSBAND
from espnet_cisbwe.errors import InputError, import_extra
from espnet_cisbwe.inference.controls import FOLLOW
from espnet_cisbwe.inference.engine import METADATA_KEY, ModelFacts
from espnet_cisbwe.inference.graph import EXAMPLE_SETTING, CausalGraph, WholeGraph
from espnet_cisbwe.inference.graph_edits import (
    make_input_axes_dynamic,
    point_to_weights,
    quantise,
    strip_notes,
)
from espnet_cisbwe.io.marks import marked_path
from espnet_cisbwe.layers.resampler import Resampler

# The first with a GELU of its own.
_OPSET = 20
# A batch of one would be captured as a constant.
_EXAMPLE_BATCH = 2


def export_onnx(
    generator: Generator,
    facts: ModelFacts,
    path: Path,
    input_fs: int | None = None,
    int8: bool = False,
    weights: Path | None = None,
    mark: str | None = None,
) -> None:
    """Write a graph whose main input is `wave`. docs/inference.md lists the other inputs.

    Args:
        input_fs: The rate of `wave`, if the graph is to resample it.
        int8: Round the matrices of the parts that the generator calls quantisable.
        weights: A safetensors file of the generator's weights, beside `path`. The graph
            then refers to it, and holds no copy of them.
        mark: A comment from `make_mark`, which becomes the description of the graph.
    """
    onnx = import_extra("onnx", "export")
    input_fs = input_fs or facts.fs
    if not 0 < input_fs <= facts.fs:
        raise InputError(f"input_fs is {input_fs}, but the model's own rate is {facts.fs}")
    resampler = Resampler(input_fs, facts.fs, facts.leaky)
    defaults = _default_settings(facts, input_fs)

    graph: nn.Module
    inputs = {"wave": torch.zeros(_EXAMPLE_BATCH, input_fs)}
    outputs = ["extended"]
    if isinstance(generator, CausalGenerator):
        graph = CausalGraph(generator, resampler, facts.follows)
        inputs["state"] = torch.zeros(1, 1)
        inputs["lag"] = torch.tensor(facts.look_ahead)
        outputs += ["next_state", "heard"] if facts.follows else ["next_state"]
    else:
        graph = WholeGraph(generator, resampler)
    for name in defaults if facts.follows else ["cutoff"]:
        inputs[name] = torch.full((1,), EXAMPLE_SETTING)
    if facts.causal:
        defaults |= {"state": np.zeros((1, 1), "f4"), "lag": np.array(facts.look_ahead)}

    rounded_weights = _quantisable_weights(graph, generator) if int8 else set()
    model = _capture(graph.eval(), inputs, outputs)
    make_input_axes_dynamic(model)
    strip_notes(model)
    if weights:
        point_to_weights(model, weights)
    with marked_path(path, mark) as partial:
        if int8:
            model = quantise(model, rounded_weights, partial)
        # In ONNX, an input that is also an initialiser is optional.
        for name, value in defaults.items():
            model.graph.initializer.append(onnx.numpy_helper.from_array(value, name))
        described = json.dumps({**dataclasses.asdict(facts), "input_fs": input_fs})
        onnx.helper.set_model_props(model, {METADATA_KEY: described})
        model.doc_string = mark or ""
        partial.write_bytes(model.SerializeToString())


def _default_settings(facts: ModelFacts, input_fs: int) -> dict[str, np.ndarray]:
    """Return the settings that a graph's user may leave out, in the order of `Steering`."""
    highest_cutoff = PASSBAND * input_fs / 2
    settings = {}
    if facts.follows:
        settings = {
            "cutoff": FOLLOW,
            "highest_cutoff": highest_cutoff,
            "full_band": facts.full_band(facts.fs),
            "denoise": 0.0,
            "strength": 1.0,
        }
    elif input_fs < facts.fs or facts.cutoffs[0] == facts.cutoffs[1]:
        settings = {"cutoff": min(highest_cutoff, facts.cutoffs[1])}
    return {name: np.array([value], "f4") for name, value in settings.items()}


def _capture(graph: nn.Module, inputs: dict[str, Tensor], outputs: list[str]) -> Any:
    """Return `graph` as an ONNX model that takes a wave of any shape."""
    import_extra("onnxscript", "export")
    shapes = torch.export.ShapesCollection()
    shapes[inputs["wave"]] = {0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC}
    arguments = tuple(inputs.values())
    # The exporter would list the operations of torchvision that it has not found.
    logging.getLogger("torch.onnx._internal.exporter._registration").setLevel(logging.ERROR)
    with torch.no_grad():
        program = torch.onnx.export(
            graph,
            arguments,
            dynamo=True,
            dynamic_shapes=shapes.dynamic_shapes(graph, arguments),
            opset_version=_OPSET,
            input_names=list(inputs),
            output_names=outputs,
            # The exporter's optimiser takes our tiny floors for zero and drops them, which
            # turns silence into NaN. It also renames weights. ONNX Runtime optimises on loading.
            optimize=False,
            verbose=False,
        )
    assert program is not None
    return program.model_proto


def _quantisable_weights(graph: nn.Module, generator: Generator) -> set[str]:
    """Return the graph's names for the weights of the linear layers that may be rounded."""
    allowed = {layer for part in generator.quantisable() for layer in part.modules()}
    names = {
        f"{name}.weight"
        for name, layer in graph.named_modules()
        if layer in allowed and isinstance(layer, nn.Linear)
    }
    if not names:
        raise InputError(f"{type(generator).__name__} names no linear layer that int8 may round")
    return names
