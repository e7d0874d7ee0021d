"""Which configs there are to check."""

import json

from benchmarks.timing import ROOT

from espnet_cisbwe.io.config import Config, read_config

_TASKS = ("bwe", "ssi", "vocoder")
# These decide what runs on the device. The rest of a config is its data and its schedule.
_NETWORK_KEYS = ("generator", "emg_encoder", "video_encoder", "video_alignment", "guided_mel")


def _operations(config: Config) -> str:
    """Describe the code that a config's step runs, but not at what sizes or rates."""
    networks = [config.get(key) for key in _NETWORK_KEYS]
    critics = sorted(critic["name"] for critic in config.get("critics") or [])
    return json.dumps([networks, critics, sorted(config.get("losses") or {}), config.get("optim")])


def config_groups() -> list[list[str]]:
    """Name every training config, such as `bwe/mini`, in groups that run the same operations."""
    folder = ROOT / "conf"
    paths = [path for task in _TASKS for path in (folder / task).rglob("*.yaml")]
    groups: dict[str, list[str]] = {}
    # A variant's name extends that of the config which it varies, and that one is to come first.
    for path in sorted(paths, key=lambda path: (len(str(path)), path)):
        name = str(path.relative_to(folder).with_suffix(""))
        groups.setdefault(_operations(read_config(path)), []).append(name)
    return sorted(groups.values())
