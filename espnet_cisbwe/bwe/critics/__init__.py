"""Networks that tell real speech from generated speech."""

from espnet_cisbwe.bwe.critics.base import Critic
from espnet_cisbwe.bwe.critics.chaos import MRLD, MSDFA
from espnet_cisbwe.bwe.critics.period import MPD
from espnet_cisbwe.bwe.critics.spectral import MRAD, MRPD
from espnet_cisbwe.registry import Registry

CRITICS: Registry[Critic] = Registry(
    "critic", {"mrld": MRLD, "msdfa": MSDFA, "mrad": MRAD, "mrpd": MRPD, "mpd": MPD}
)

__all__ = ["CRITICS", "Critic"]
