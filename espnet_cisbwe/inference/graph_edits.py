"""Changes to an ONNX model after it has been captured."""

import json
from pathlib import Path
from typing import Any

from espnet_cisbwe.errors import import_extra

# A safetensors file begins with the length of its JSON header, in this many bytes.
_HEADER_LENGTH_BYTES = 8


def _onnx() -> Any:
    return import_extra("onnx", "export")


def make_input_axes_dynamic(model: Any) -> None:
    """Let every axis of every input have any size.

    The settings and the state are captured with one row, which the graph repeats for the
    whole batch. With dynamic axes, a caller may also give a row for each channel.
    """
    for graph_input in model.graph.input:
        for index, axis in enumerate(graph_input.type.tensor_type.shape.dim):
            if not axis.dim_param:
                axis.dim_param = f"{graph_input.name}_{index}"


def strip_notes(model: Any) -> None:
    """Drop the exporter's notes. They outweigh the graph, and hold the paths of our source."""
    graph = model.graph
    graph.ClearField("value_info")
    for part in [graph, *graph.node, *graph.input, *graph.output, *graph.initializer]:
        part.ClearField("metadata_props")


def point_to_weights(model: Any, weights: Path) -> None:
    """Replace each weight by a reference to its half-precision bytes in a safetensors file."""
    onnx = _onnx()
    content = weights.read_bytes()
    data_start = _HEADER_LENGTH_BYTES + int.from_bytes(content[:_HEADER_LENGTH_BYTES], "little")
    header = json.loads(content[_HEADER_LENGTH_BYTES:data_start])
    for tensor in model.graph.initializer:
        name = tensor.name
        if header.get(name, {}).get("dtype") != "F16":
            continue
        start, end = header[name]["data_offsets"]
        onnx.external_data_helper.set_external_data(
            tensor, weights.name, data_start + start, end - start
        )
        tensor.ClearField("raw_data")
        tensor.data_type = onnx.TensorProto.FLOAT16
        tensor.name = f"{name}.half"
        cast = onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
        model.graph.node.insert(0, cast)


def quantise(model: Any, weight_names: set[str], scratch: Path) -> Any:
    """Return the model with these linear layers' weights rounded to eight bits."""
    from onnxruntime.quantization import quantize_dynamic

    transposed = _store_transposed(model, weight_names)
    matmul_nodes = [node.name for node in model.graph.node if transposed.intersection(node.input)]
    # The reduced range keeps sums from overflowing on processors without VNNI instructions.
    quantize_dynamic(
        model,
        scratch,
        ["MatMul"],
        per_channel=True,
        reduce_range=True,
        nodes_to_quantize=matmul_nodes,
    )
    return _onnx().load(scratch, format="protobuf")


def _store_transposed(model: Any, weight_names: set[str]) -> set[str]:
    """Store these weights already transposed, and return their new names.

    A linear layer is captured as a transpose and a product, but the quantiser rounds only
    a matrix that enters a product directly.
    """
    arrays = _onnx().numpy_helper
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    new_names = set()
    for node in list(model.graph.node):
        if node.op_type == "Transpose" and node.input[0] in weight_names & stored.keys():
            matrix = arrays.to_array(stored[node.input[0]]).T
            model.graph.initializer.append(arrays.from_array(matrix, node.output[0]))
            model.graph.node.remove(node)
            new_names.add(node.output[0])
    used = {name for node in model.graph.node for name in node.input}
    for name in (weight_names & stored.keys()) - used:
        model.graph.initializer.remove(stored[name])
    return new_names
