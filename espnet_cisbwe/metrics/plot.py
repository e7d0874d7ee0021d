"""Spectrograms side by side."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from espnet_cisbwe.dsp.spectrum import frame_size, power_spectra
from espnet_cisbwe.io.marks import marked_path

PLOT_SECONDS = 20


def plot_spectrograms(
    path: Path, waves: Mapping[str, np.ndarray], fs: int, mark: str | None = None
) -> None:
    """A PNG of the first PLOT_SECONDS of each wave (samples,), on one scale of colour."""
    size = frame_size(fs)
    figure = Figure((4.4 * len(waves), 3), dpi=100)
    figure.subplots_adjust(0.12 / len(waves), 0.15, 0.99, 0.9, wspace=0.04)
    axes = figure.subplots(1, len(waves), sharey=True, squeeze=False)[0]
    shown = [wave[: PLOT_SECONDS * fs] for wave in waves.values()]
    images = [
        10 * np.log10(power_spectra(np.pad(wave, size // 2), size, size // 4).T + 1e-20)
        for wave in shown
    ]
    top = max(image.max() for image in images)
    for axis, title, wave, image in zip(axes, waves, shown, images, strict=True):
        extent = (0, max(len(wave), 1) / fs, 0, fs / 2000)
        axis.imshow(
            image, "magma", aspect="auto", origin="lower", extent=extent, clim=(top - 90, top)
        )
        axis.set(title=title, xlabel="seconds")
    axes[0].set_ylabel("kHz")
    with marked_path(path, mark) as partial:
        figure.savefig(partial, format="png", metadata={"Comment": mark})
