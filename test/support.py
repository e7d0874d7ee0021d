import os
import subprocess
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[1]
SPEECH = ROOT / "egs2/mini/bwe1/speech"
# A command prefix under which permissions bind even root.
UNPRIVILEGED = [] if os.geteuid() else ["setpriv", "--bounding-set=-dac_override"]


def snr(estimate, reference):
    estimate, reference = np.asarray(estimate), np.asarray(reference)
    assert estimate.shape == reference.shape
    error = np.sum(np.abs(estimate - reference) ** 2)
    return 10 * np.log10(np.sum(np.abs(reference) ** 2) / (error + 1e-30))


def band_db(wave, fs, low, high):
    frequencies = np.fft.rfftfreq(len(wave), 1 / fs)
    power = np.abs(np.fft.rfft(wave * np.hanning(len(wave)))) ** 2
    return 10 * np.log10(power[(low <= frequencies) & (frequencies < high)].mean())


def drop_retired_loss(config):
    """Take the changelog's upgrade step on a stored config, so it can start a new training."""
    path = Path(config)
    path.write_text(path.read_text().replace(", contrast: 2.5", ""))


def run(*command, succeeds=True, cwd=None, **environment):
    done = subprocess.run(
        list(map(str, command)),
        capture_output=True,
        text=True,
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in environment.items()},
    )
    assert (done.returncode == 0) == succeeds, done.stdout[-3000:] + done.stderr[-3000:]
    return done


def recipe_command(folder, *options):
    places = [w for name in ("data", "dump", "exp") for w in (f"--{name}dir", folder / name)]
    return [str(word) for word in (ROOT / "run.sh", *places, *options)]


def run_recipe(folder, *options, **settings):
    return run(*recipe_command(folder, *options), **settings)


def only_error(stderr):
    """The one line that a failed command printed."""
    (line,) = stderr.splitlines()
    assert line.startswith("error: ")
    return line


def files_in(folder):
    """The names of all the files below a folder, relative to it."""
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}
