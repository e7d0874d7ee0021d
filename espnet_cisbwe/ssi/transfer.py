"""Starts a network from the parts of a trained one that fit it."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.config import Config
from espnet_cisbwe.io.model_files import ModelFiles
from espnet_cisbwe.ssi.network import SilentSpeechNetwork
from espnet_cisbwe.vocoder.mel import Mel

State = dict[str, Tensor]

# What messages call each part of a network, by the beginning of its tensors' names.
_PARTS = {
    "encoders.emg.": "the EMG encoder",
    "encoders.video.": "the video encoder",
    "video_projection.": "the video projection",
    "mel_head.": "the mel head",
    "phone_head.": "the phone head",
    "unit_head.": "the CTC head",
    "guided_mel.": "the guided mel step",
}
# These tensors have a row for each label, and these keys of a config list the labels.
_LABELLED = {
    "phone_head.weight": "phones",
    "phone_head.bias": "phones",
    "guided_mel.labels.weight": "phones",
    "unit_head.weight": "units",
    "unit_head.bias": "units",
}
_HEADS = ("mel_head.", "phone_head.", "unit_head.")
_MEL_PARTS = ("mel_head.", "guided_mel.")
# Both published EMG encoders begin with the same ResBlocks, but keep them under these names.
_RESBLOCKS = {
    "emg_transformer": "encoders.emg.frontend.0.",
    "emg_branchformer": "encoders.emg.frontend.",
}


@dataclass
class Transfer:
    """What a network took from its starting model. Each list names parts of a network.

    Attributes:
        taken: The parts that were loaded, wholly or in part.
        new: The parts that keep their first weights.
        unused: The parts of the starting model that nothing was taken from.
    """

    taken: list[str]
    new: list[str]
    unused: list[str]

    def __str__(self) -> str:
        groups = {"Taken": self.taken, "Not supplied": self.new, "Not used": self.unused}
        return " ".join(f"{name}: {', '.join(parts)}." for name, parts in groups.items() if parts)


def transfer(start: ModelFiles, network: SilentSpeechNetwork, config: Config) -> Transfer:
    """Load into `network` every layer of `start` that has the same name and size.

    The rows of a head are matched by their labels, so the two may have different phones. If the
    mel head is taken, so are the mel statistics that it was trained with.

    Args:
        start: The trained model.
        network: The network to change.
        config: The config that `network` was built from.

    Raises:
        InputError: No layer of an encoder fits.
    """
    stored = start.state_dict("network.")
    wanted = network.state_dict()
    offered = _with_resblocks_renamed(stored, start.config, config)
    if Mel.from_config(start.config) != Mel.from_config(config):
        offered = _without(offered, _MEL_PARTS)
    # Heads read the EMG encoder's vectors if there is one, and are no use with another's.
    if bool(start.config.get("emg_encoder")) != bool(config.get("emg_encoder")):
        offered = _without(offered, _HEADS)
    for name, key in _LABELLED.items():
        if name in offered and name in wanted:
            rows = offered.pop(name)
            if rows.shape[1:] == wanted[name].shape[1:] and set(start.config[key]) & set(
                config[key]
            ):
                offered[name] = _by_label(rows, start.config[key], wanted[name], config[key])

    fitting = _whole_layers(offered, wanted)
    if not any(name.startswith("encoders.") for name in fitting):
        raise InputError(f"{start.weights} has no encoder that fits this config's")
    if "mel_head.weight" in fitting:
        fitting |= {name: stored[name] for name in ("mel_mean", "mel_scale")}
    network.load_state_dict(fitting, strict=False)

    projection = network.video_projection
    projection_is_new = "video_projection.weight" not in fitting
    if isinstance(projection, nn.Linear) and projection_is_new and "mel_head.weight" in fitting:
        # The video then adds nothing at first, so training begins at the EMG model's loss.
        nn.init.zeros_(projection.weight)
        nn.init.zeros_(projection.bias)
    return _summary(stored, wanted, fitting, _new_labels(start.config, config))


def _without(state: State, prefixes: tuple[str, ...]) -> State:
    return {name: tensor for name, tensor in state.items() if not name.startswith(prefixes)}


def _with_resblocks_renamed(stored: State, earlier: Config, config: Config) -> State:
    """Return the stored tensors, with the ResBlocks' under the names that `config` gives them."""
    old = _RESBLOCKS.get(str(earlier.get("emg_encoder")).lower())
    new = _RESBLOCKS.get(str(config.get("emg_encoder")).lower())
    if not old or not new or old == new:
        return dict(stored)
    resblocks = {
        new + name.removeprefix(old): tensor
        for name, tensor in stored.items()
        if name.startswith(old)
    }
    return _without(stored, ("encoders.emg.",)) | resblocks


def _by_label(
    rows: Tensor, labels: Sequence[str], new_rows: Tensor, new_labels: Sequence[str]
) -> Tensor:
    """Return `new_rows`, with the row from `rows` for each label that both have."""
    known = dict(zip(labels, rows, strict=True))
    pairs = zip(new_labels, new_rows, strict=True)
    return torch.stack([known.get(label, row) for label, row in pairs])


def _whole_layers(offered: State, wanted: State) -> State:
    """Return the offered tensors of the layers that fit whole. A bias alone would mean nothing."""
    layers = defaultdict(list)
    for name in wanted:
        if name.startswith(tuple(_PARTS)):
            layers[name.rpartition(".")[0]].append(name)
    fitting: State = {}
    for names in layers.values():
        if all(name in offered and offered[name].shape == wanted[name].shape for name in names):
            fitting |= {name: offered[name] for name in names}
    return fitting


def _new_labels(earlier: Config, config: Config) -> dict[str, int]:
    """Count the labels that the earlier model lacked, by the prefix of their head."""
    counts = {}
    for prefix, key in (("phone_head.", "phones"), ("unit_head.", "units")):
        counts[prefix] = len(set(config.get(key) or []) - set(earlier.get(key) or []))
    return counts


def _summary(
    stored: Collection[str], wanted: State, fitting: State, new_labels: dict[str, int]
) -> Transfer:
    result = Transfer(taken=[], new=[], unused=[])
    for prefix, part in _PARTS.items():
        needed = sum(name.startswith(prefix) for name in wanted)
        found = sum(name.startswith(prefix) for name in fitting)
        if not found:
            if needed:
                result.new.append(part)
            if any(name.startswith(prefix) for name in stored):
                result.unused.append(f"its {part.removeprefix('the ')}")
        elif found < needed:
            result.taken.append(f"{part} ({found} of {needed} tensors)")
        elif new_labels.get(prefix):
            result.taken.append(f"{part} (but for {new_labels[prefix]} of its labels)")
        else:
            result.taken.append(part)
    return result
