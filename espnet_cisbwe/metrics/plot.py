"""Drawing spectrograms on one scale of colour."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from PIL import Image

from espnet_cisbwe.dsp.spectrum import frame_size, power_spectra
from espnet_cisbwe.io.marks import marked_path

PLOT_SECONDS = 20
_PANEL_WIDTH_INCHES = 4.4
_PANEL_HEIGHT_INCHES = 3
# The colours span this range below the loudest point, which is about all that 16 bits hold.
RANGE_DB = 90
_COLOURS = colormaps["magma"]
# So many even steps of the scale are enough for a browser to fill in the rest.
_SCALE_STEPS = 10
_PICTURE_PIXELS = (720, 300)
# This power, -200 dB, is added so that digital silence has a finite logarithm.
_POWER_FLOOR = 1e-20
# The room for the frequency labels, and the gap between panels, as shares of a panel's width.
_LEFT_MARGIN = 0.12
_PANEL_GAP = 0.04
# The other edges of the panels as shares of the figure, which leave room for titles and labels.
_PANEL_EDGES = {"bottom": 0.15, "right": 0.99, "top": 0.9}
# The width of the scale of colours with its labels, as a share of a panel's width.
_SCALE_WIDTH = 0.16


def _spectrogram_db(wave: np.ndarray, fs: int) -> np.ndarray:
    """Turn (samples,) into powers in dB, (bins, frames)."""
    size = frame_size(fs)
    power = power_spectra(np.pad(wave, size // 2), size, size // 4)
    return 10 * np.log10(power.T + _POWER_FLOOR)


def _relative_db(waves: Mapping[str, np.ndarray], fs: int) -> dict[str, np.ndarray]:
    """Return each wave's spectrogram, (bins, frames), in dB from the loudest point of them all."""
    images = {title: _spectrogram_db(wave, fs) for title, wave in waves.items()}
    loudest = max(image.max() for image in images.values())
    return {title: image - loudest for title, image in images.items()}


def scale_colours() -> list[str]:
    """Return colours for CSS, at even steps from `-RANGE_DB` to 0 dB."""
    return [to_hex(colour) for colour in _COLOURS(np.linspace(0, 1, _SCALE_STEPS))]


def spectrogram_pictures(waves: Mapping[str, np.ndarray], fs: int) -> dict[str, Image.Image]:
    """Draw each wave, (samples,), without axes: a page's own text is legible at any size."""
    palette = _COLOURS(np.arange(_COLOURS.N), bytes=True)[:, :3]
    pictures = {}
    for title, image in _relative_db(waves, fs).items():
        brightness = np.clip(1 + image[::-1] / RANGE_DB, 0, 1)
        picture = Image.fromarray((brightness * (_COLOURS.N - 1)).round().astype(np.uint8))
        picture = picture.resize(_PICTURE_PIXELS, Image.Resampling.BILINEAR)
        picture.putpalette(palette.tobytes())
        pictures[title] = picture
    return pictures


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
    images = _relative_db(clips, fs)
    nyquist_khz = fs / 2 / 1000

    figure = Figure((_PANEL_WIDTH_INCHES * len(waves), _PANEL_HEIGHT_INCHES), dpi=100)
    figure.subplots_adjust(left=_LEFT_MARGIN / len(waves), wspace=_PANEL_GAP, **_PANEL_EDGES)
    axes = figure.subplots(1, len(waves), sharey=True, squeeze=False)[0]
    for axis, title in zip(axes, waves, strict=True):
        seconds = max(len(clips[title]), 1) / fs
        drawn = axis.imshow(
            images[title],
            cmap=_COLOURS,
            aspect="auto",
            origin="lower",
            extent=(0, seconds, 0, nyquist_khz),
            clim=(-RANGE_DB, 0),
        )
        axis.set(title=title, xlabel="seconds")
    axes[0].set_ylabel("kHz")
    figure.colorbar(drawn, ax=axes, label="dB", fraction=_SCALE_WIDTH / len(waves), pad=0.01)
    with marked_path(path, mark) as partial:
        figure.savefig(partial, format="png", metadata={"Comment": mark})
