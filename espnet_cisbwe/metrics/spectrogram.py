"""Measures that compare log-mel spectrograms (frames, n_mels), frame for frame."""

import numpy as np

from espnet_cisbwe.errors import InputError, import_extra


def warp(estimate: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """The estimate's frame for each reference frame. Phones play no part in choosing it,
    or their accuracy would be flattered."""
    from scipy.spatial.distance import cdist

    from espnet_cisbwe.dsp.dtw import align

    return align(cdist(reference, estimate))


def mel_l1(estimate: np.ndarray, reference: np.ndarray) -> float:
    return float(np.abs(estimate - reference).mean())


def ssim(estimate: np.ndarray, reference: np.ndarray) -> float:
    """Structural similarity, over the reference's own range. Higher is better."""
    library = import_extra("skimage.metrics", "score")
    return float(library.structural_similarity(estimate, reference, data_range=np.ptp(reference)))


def phone_accuracy(estimate: np.ndarray | None, labels: np.ndarray) -> dict[str, tuple[int, int]]:
    """Right frames and labelled frames, silence included. A negative label is none."""
    if estimate is None or not (labels >= 0).any():
        raise InputError("no phone alignment")
    return {"phone_accuracy": (int((estimate == labels).sum()), int((labels >= 0).sum()))}
