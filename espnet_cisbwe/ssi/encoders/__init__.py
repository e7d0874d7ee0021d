"""The encoders, each of which reads one stream: EMG or lip video."""

from espnet_cisbwe.registry import Registry
from espnet_cisbwe.ssi.encoders.base import Encoder
from espnet_cisbwe.ssi.encoders.emg import EmgBranchformer, EmgTransformer
from espnet_cisbwe.ssi.encoders.emg_convolutional import EmgConvolutional
from espnet_cisbwe.ssi.encoders.emg_dilated import EmgDilated
from espnet_cisbwe.ssi.encoders.lips import LipBranchformer, SmallLipBranchformer
from espnet_cisbwe.ssi.encoders.lips_dilated import LipDilated

ENCODERS: Registry[Encoder] = Registry(
    "encoder",
    {
        "emg_transformer": EmgTransformer,
        "emg_branchformer": EmgBranchformer,
        "emg_convolutional": EmgConvolutional,
        "emg_dilated": EmgDilated,
        "lip_branchformer": LipBranchformer,
        "small_lip_branchformer": SmallLipBranchformer,
        "lip_dilated": LipDilated,
    },
)

__all__ = ["ENCODERS", "Encoder"]
