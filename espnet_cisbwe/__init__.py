"""Restoring speech that was not fully captured: bandwidth extension and silent speech."""

from typing import TYPE_CHECKING, Any

from espnet_cisbwe.errors import import_extra

if TYPE_CHECKING:
    from espnet_cisbwe.inference.extender import BandwidthExtender
    from espnet_cisbwe.inference.synthesizer import SilentSpeechSynthesizer
    from espnet_cisbwe.plugins import register

__version__ = "0.4.0"
__all__ = ["BandwidthExtender", "SilentSpeechSynthesizer", "register"]

# Loaded on first use, because two of the three bring in torch.
_HOMES = {
    "BandwidthExtender": "inference.extender",
    "SilentSpeechSynthesizer": "inference.synthesizer",
    "register": "plugins",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_extra(f"{__name__}.{_HOMES[name]}", "train"), name)
