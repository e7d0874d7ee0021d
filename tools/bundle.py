"""Make the bundled models from trained checkpoints. egs2/bundled has the commands."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from safetensors.torch import save

from espnet_cisbwe.inference.engine import wideband_graph
from espnet_cisbwe.inference.export import export_onnx
from espnet_cisbwe.inference.torch_engine import load_generator
from espnet_cisbwe.io.model_files import BUNDLED, DEFAULT_MODEL, SMALL_VOCODER, find_model

COMMON_KEYS = ("task", "format_version", "generator", "generator_conf")
EXTENDER_KEYS = (*COMMON_KEYS, "fs", "degradation", "degradation_conf")
VOCODER_KEYS = (*COMMON_KEYS, "mel_conf")


def mean_weights(models: Sequence[str]) -> dict[str, Any]:
    """Average some checkpoints, which evens out the swings of training."""
    states = [find_model(model).state_dict() for model in models]
    return {name: sum(state[name] for state in states) / len(states) for name in states[0]}


def write_model(folder: Path, weights: dict[str, Any], trained: str, keys: Sequence[str]) -> None:
    """Write the weights in half precision, and these keys of the config of `trained`.

    The critics come too, so that a fine-tune starts against ones that are already trained.
    """
    halved = {name: tensor.half().contiguous() for name, tensor in weights.items()}
    (folder / "model.safetensors").write_bytes(save(halved))
    config = find_model(trained).config
    kept = {key: config[key] for key in keys}
    text = yaml.safe_dump(kept, sort_keys=False, default_flow_style=None)
    (folder / "config.yaml").write_text(text)


def bundle_extender(lattices: Sequence[str], listeners: Sequence[str]) -> None:
    """Join a lattice and a listener, and export them at both rates."""
    weights = mean_weights(lattices)
    for name, tensor in mean_weights(listeners).items():
        if name.startswith("generator.listener."):
            weights[name] = tensor
    folder = BUNDLED / DEFAULT_MODEL
    write_model(folder, weights, lattices[-1], EXTENDER_KEYS)

    model = find_model(folder)
    graph = folder / "model.onnx"
    export_onnx(*load_generator(model), graph, weights=model.weights)
    export_onnx(*load_generator(model, wideband=True), wideband_graph(graph), weights=model.weights)


def bundle_vocoder(checkpoints: Sequence[str]) -> None:
    weights = mean_weights(checkpoints)
    del weights["steps"]
    write_model(BUNDLED / SMALL_VOCODER, weights, checkpoints[-1], VOCODER_KEYS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lattice", nargs="+", help="checkpoints that extend")
    parser.add_argument("--listener", nargs="+", help="checkpoints that listen")
    parser.add_argument("--vocoder", nargs="+", help="checkpoints of the vocoder task")
    args = parser.parse_args()
    if args.vocoder:
        bundle_vocoder(args.vocoder)
    elif args.lattice and args.listener:
        bundle_extender(args.lattice, args.listener)
    else:
        parser.error("give --lattice and --listener, or --vocoder")


if __name__ == "__main__":
    main()
