"""NISQA, a network that predicts how listeners would rate speech, without its original.

Its weights are licensed under CC BY-NC-SA 4.0, so they are downloaded and not bundled.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from espnet_cisbwe.errors import InputError, import_extra

_URL = "https://github.com/gabrielmittag/NISQA/raw/refs/heads/master/weights/nisqa.tar"


def load_nisqa() -> Callable[[np.ndarray, int], float]:
    """Return a function that scores a wave (samples,) at a sampling rate, from 1 to 5."""
    import torch
    from filelock import FileLock

    from espnet_cisbwe.io.download import download
    from espnet_cisbwe.io.model_files import read_tensors

    library = import_extra("torchmetrics.functional.audio.nisqa", "score")
    weights = Path(library.NISQA_DIR).expanduser() / "nisqa.tar"
    # torchmetrics would fetch them itself, but it keeps an error page as if it were weights.
    if not weights.exists():
        with FileLock(f"{weights}.lock"):
            download(_URL, weights)
    # This turns a damaged file into a clear error, before torchmetrics tries to load it.
    read_tensors(weights)

    def nisqa(wave: np.ndarray, fs: int) -> float:
        try:
            ratings = library.non_intrusive_speech_quality_assessment(torch.tensor(wave), fs)
        except RuntimeError as error:
            if "short" not in str(error):  # As in "too short" and "use shorter audio".
                raise
            raise InputError("NISQA takes from 0.15 to about 50 s") from None
        return float(ratings[0])  # The other ratings are of single faults, such as noise.

    return nisqa
