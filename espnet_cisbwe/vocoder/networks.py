"""The vocoder networks, by the names that a config's `generator` takes."""

from espnet_cisbwe.registry import Registry
from espnet_cisbwe.vocoder.hiftnet_network import HiFTNetNetwork
from espnet_cisbwe.vocoder.network import VocoderNetwork
from espnet_cisbwe.vocoder.spectral_network import SpectralNetwork

NETWORKS: Registry[VocoderNetwork] = Registry(
    "vocoder_network", {"hiftnet": HiFTNetNetwork, "hiftnet_spectral": SpectralNetwork}
)
