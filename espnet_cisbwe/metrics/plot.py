"""Drawing spectrograms side by side."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from espnet_cisbwe.dsp.spectrum import frame_size, power_spectra
from espnet_cisbwe.io.marks import marked_path

PLOT_SECONDS = 20
_PANEL_WIDTH_INCHES = 4.4
_PANEL_HEIGHT_INCHES = 3
# The colours span this range below the loudest point, which is about all that 16 bits hold.
_RANGE_DB = 90
# This power, -200 dB, is added so that digital silence has a finite logarithm.
_POWER_FLOOR = 1e-20
# The room for the frequency labels, and the gap between panels, as shares of a panel's width.
_LEFT_MARGIN = 0.12
_PANEL_GAP = 0.04
# The other edges of the panels as shares of the figure, which leave room for titles and labels.
_PANEL_EDGES = {"bottom": 0.15, "right": 0.99, "top": 0.9}


def _spectrogram_db(wave: np.ndarray, fs: int) -> np.ndarray:
    """Turn (samples,) into powers in dB, (bins, frames)."""
    size = frame_size(fs)
    power = power_spectra(np.pad(wave, size // 2), size, size // 4)
    return 10 * np.log10(power.T + _POWER_FLOOR)


def plot_spectrograms(
    path: Path, waves: Mapping[str, np.ndarray], fs: int, mark: str | None = None
) -> None:
    """Write a PNG of the first `PLOT_SECONDS` of each wave, all on one scale of colour.

    Args:
        path: The file to write.
        waves: The audio of each panel, (samples,), by its title.
        fs: The sampling rate of all the waves.
        mark: Text for the file's metadata, which says that this software wrote it.
    """
    clips = {title: wave[: PLOT_SECONDS * fs] for title, wave in waves.items()}
    images = {title: _spectrogram_db(clip, fs) for title, clip in clips.items()}
    loudest = max(image.max() for image in images.values())
    nyquist_khz = fs / 2 / 1000

    figure = Figure((_PANEL_WIDTH_INCHES * len(waves), _PANEL_HEIGHT_INCHES), dpi=100)
    figure.subplots_adjust(left=_LEFT_MARGIN / len(waves), wspace=_PANEL_GAP, **_PANEL_EDGES)
    axes = figure.subplots(1, len(waves), sharey=True, squeeze=False)[0]
    for axis, title in zip(axes, waves, strict=True):
        seconds = max(len(clips[title]), 1) / fs
        axis.imshow(
            images[title],
            cmap="magma",
            aspect="auto",
            origin="lower",
            extent=(0, seconds, 0, nyquist_khz),
            clim=(loudest - _RANGE_DB, loudest),
        )
        axis.set(title=title, xlabel="seconds")
    axes[0].set_ylabel("kHz")
    with marked_path(path, mark) as partial:
        figure.savefig(partial, format="png", metadata={"Comment": mark})
