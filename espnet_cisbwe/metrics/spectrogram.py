"""Metrics that compare log-mel spectrograms, or their phones, frame for frame.

Every spectrogram here has the shape (frames, n_mels). docs/metrics.md describes the metrics.
"""

import numpy as np

from espnet_cisbwe.errors import InputError, import_extra


def warp(estimate: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Match an estimate to a reference of another length, by dynamic time warping.

    Only the mels are compared. Matching frames by their phones too would inflate phone accuracy.

    Returns:
        For each frame of the reference, the index of a frame of the estimate.
    """
    # These are slow to import, and only silent takes need them.
    from scipy.spatial.distance import cdist

    from espnet_cisbwe.dsp.dtw import align

    return align(cdist(reference, estimate))


def mel_l1(estimate: np.ndarray, reference: np.ndarray) -> float:
    """Return the mean absolute difference between two spectrograms."""
    return float(np.abs(estimate - reference).mean())


def ssim(estimate: np.ndarray, reference: np.ndarray) -> float:
    """Return the structural similarity of two spectrograms, on the reference's own range."""
    library = import_extra("skimage.metrics", "score")
    return float(library.structural_similarity(estimate, reference, data_range=np.ptp(reference)))


def phone_accuracy(estimate: np.ndarray | None, labels: np.ndarray) -> dict[str, tuple[int, int]]:
    """Count the frames whose phone is right, and those that have a label, silence included.

    Args:
        estimate: The predicted phone of each frame, (frames,), or None if the model has none.
        labels: The true phone of each frame, (frames,). It is negative where there is no label.
    """
    labelled = labels >= 0
    if estimate is None or not labelled.any():
        raise InputError("no phone alignment")
    right = estimate == labels
    return {"phone_accuracy": (int(right.sum()), int(labelled.sum()))}
