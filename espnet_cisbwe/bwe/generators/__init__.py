"""Networks that turn narrowband speech into wideband speech."""

from espnet_cisbwe.bwe.generators.adaptive import AdaptiveCISBWE
from espnet_cisbwe.bwe.generators.base import CausalGenerator, Generator, Prediction
from espnet_cisbwe.bwe.generators.compact import CompactCISBWE
from espnet_cisbwe.bwe.generators.published import APBWE, CISBWE
from espnet_cisbwe.registry import Registry

GENERATORS: Registry[Generator] = Registry(
    "generator",
    {
        "cisbwe": CISBWE,
        "cisbwe_compact": CompactCISBWE,
        "cisbwe_adaptive": AdaptiveCISBWE,
        "ap_bwe": APBWE,
    },
)

__all__ = ["GENERATORS", "CausalGenerator", "Generator", "Prediction"]
