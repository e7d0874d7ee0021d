"""Make the bundled model from trained checkpoints. egs2/bundled/bwe1 has the commands."""

import argparse
from collections.abc import Sequence
from typing import Any

import yaml
from safetensors.torch import save

from espnet_cisbwe.inference.engine import wideband_graph
from espnet_cisbwe.inference.export import export_onnx
from espnet_cisbwe.inference.torch_engine import load_generator
from espnet_cisbwe.io.model_files import BUNDLED, DEFAULT_MODEL, find_model

CONFIG_KEYS = (
    "task",
    "format_version",
    "fs",
    "generator",
    "generator_conf",
    "degradation",
    "degradation_conf",
)


def mean_weights(models: Sequence[str]) -> dict[str, Any]:
    """Average some checkpoints, which evens out the swings of training."""
    states = [find_model(model).state_dict() for model in models]
    return {name: sum(state[name] for state in states) / len(states) for name in states[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lattice", nargs="+", required=True, help="checkpoints that extend")
    parser.add_argument("--listener", nargs="+", required=True, help="checkpoints that listen")
    args = parser.parse_args()

    # The critics come too, so that a fine-tune starts against ones that are already trained.
    weights = mean_weights(args.lattice)
    for name, tensor in mean_weights(args.listener).items():
        if name.startswith("generator.listener."):
            weights[name] = tensor
    folder = BUNDLED / DEFAULT_MODEL
    weights_file = folder / "model.safetensors"
    weights_file.write_bytes(save({name: x.half().contiguous() for name, x in weights.items()}))

    trained = find_model(args.lattice[-1]).config
    config = {key: trained[key] for key in CONFIG_KEYS}
    text = yaml.safe_dump(config, sort_keys=False, default_flow_style=None)
    (folder / "config.yaml").write_text(text)

    model = find_model(folder)
    graph = folder / "model.onnx"
    export_onnx(*load_generator(model), graph, weights=weights_file)
    export_onnx(*load_generator(model, wideband=True), wideband_graph(graph), weights=weights_file)


if __name__ == "__main__":
    main()
