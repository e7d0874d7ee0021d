"""Python, with this package's classes registered in ESPnet: `--python cisbwe-python`."""

import os
import sys
from pathlib import Path


def main() -> None:
    """Become Python, with a `sitecustomize` module on its path that registers our classes.

    The path is set in the environment so that the workers which ESPnet spawns inherit it.
    """
    startup = str(Path(__file__).parents[1] / "plugins" / "startup")
    folders = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    others = [folder for folder in folders if folder and folder != startup]
    os.environ["PYTHONPATH"] = os.pathsep.join([startup, *others])
    os.execv(sys.executable, [sys.executable, *sys.argv[1:]])


if __name__ == "__main__":
    main()
