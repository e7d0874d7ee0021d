"""Which configs there are to check."""

import json

from benchmarks.timing import ROOT

from espnet_cisbwe.io.config import Config, read_config

# These decide what runs on the device. The rest of a config is its data and its schedule.
_NETWORK_KEYS = ("generator", "emg_encoder", "video_encoder", "video_alignment", "guided_mel")


def _operations(config: Config) -> str:
    """Describe the code that a config's step runs, but not at what sizes or rates."""
    networks = [config.get(key) for key in _NETWORK_KEYS]
    critics = sorted(critic["name"] for critic in config.get("critics") or [])
    return json.dumps([networks, critics, sorted(config.get("losses") or {}), config.get("optim")])


def all_configs() -> dict[str, Config]:
    """Return every training config by its name, such as `bwe/mini`."""
    configs = {}
    for task in ("bwe", "ssi", "vocoder"):
        for path in sorted((ROOT / "conf" / task).glob("*.yaml")):
            configs[f"{task}/{path.stem}"] = read_config(path)
    return configs


def distinct_configs() -> list[str]:
    """Name one config for each combination of networks, critics, losses and optimiser."""
    configs = all_configs()
    chosen: dict[str, str] = {}
    # A variant's name extends that of the config which it varies.
    for name in sorted(configs, key=len):
        chosen.setdefault(_operations(configs[name]), name)
    return sorted(chosen.values())
