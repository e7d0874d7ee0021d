"""Python, with this package's classes registered in ESPnet: `--python cisbwe-python`."""

import os
import sys
from pathlib import Path


def main() -> None:
    # Through the environment, which spawned workers inherit.
    startup = str(Path(__file__).parents[1] / "plugins" / "startup")
    others = [
        p for p in os.environ.get("PYTHONPATH", "").split(os.pathsep) if p not in ("", startup)
    ]
    os.environ["PYTHONPATH"] = os.pathsep.join([startup, *others])
    os.execv(sys.executable, [sys.executable, *sys.argv[1:]])


if __name__ == "__main__":
    main()
