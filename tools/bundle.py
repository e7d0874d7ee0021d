"""Make a checkpoint, or an experiment's best, the bundled model: tools/bundle.py MODEL"""

import sys

import yaml
from safetensors.torch import save

from espnet_cisbwe.inference.export import export_onnx
from espnet_cisbwe.inference.torch_engine import load_generator
from espnet_cisbwe.io.model_files import BUNDLED, DEFAULT_MODEL, find_model

KEYS = (
    "task",
    "format_version",
    "fs",
    "generator",
    "generator_conf",
    "degradation",
    "degradation_conf",
)


def main() -> None:
    source, folder = find_model(sys.argv[1]), BUNDLED / DEFAULT_MODEL
    folder.mkdir(exist_ok=True)
    # Half precision, so that the weights and the graph made from them fit in 8 MB together.
    state = {f"generator.{k}": v.half() for k, v in source.state_dict("generator.").items()}
    (folder / "model.safetensors").write_bytes(save(state))
    config = {key: source.config[key] for key in KEYS}
    (folder / "config.yaml").write_text(
        yaml.safe_dump(config, sort_keys=False, default_flow_style=None)
    )
    export_onnx(*load_generator(find_model(folder)), folder / "model.onnx")


if __name__ == "__main__":
    main()
