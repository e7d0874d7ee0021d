"""Networks that tell real speech from generated speech."""

from espnet_cisbwe.critics.base import Critic
from espnet_cisbwe.critics.chaos import MRLD, MSDFA
from espnet_cisbwe.critics.period import MPD
from espnet_cisbwe.critics.spectral import MRAD, MRPD
from espnet_cisbwe.critics.spectrogram import FrameCritic, PatchCritic
from espnet_cisbwe.registry import Registry

CRITICS: Registry[Critic] = Registry(
    "critic",
    {
        "mrld": MRLD,
        "msdfa": MSDFA,
        "mrad": MRAD,
        "mrpd": MRPD,
        "mpd": MPD,
        "frames": FrameCritic,
        "patches": PatchCritic,
    },
)

__all__ = ["CRITICS", "Critic"]
