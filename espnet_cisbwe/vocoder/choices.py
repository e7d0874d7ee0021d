"""The vocoders, by the names that `--vocoder` takes."""

from espnet_cisbwe.registry import Registry
from espnet_cisbwe.vocoder.base import Vocoder
from espnet_cisbwe.vocoder.griffin_lim import GriffinLim
from espnet_cisbwe.vocoder.hiftnet import HiFTNet, HiFTNetBfloat16, SmallHiFTNet

VOCODERS: Registry[Vocoder] = Registry(
    "vocoder",
    {
        "hiftnet": HiFTNet,
        "hiftnet_bf16": HiFTNetBfloat16,
        "hiftnet_small": SmallHiFTNet,
        "griffin_lim": GriffinLim,
    },
)
