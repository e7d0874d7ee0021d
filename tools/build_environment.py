"""Build .venv from tools/requirements.lock. Called by tools/run, with a mark to leave."""

import fcntl
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
UV = "uv==0.14.0"


def build(mark: str) -> None:
    built = VENV / ".built"
    if built.exists() and built.read_text() == mark:
        return  # Another run built it while this one waited.
    print(f"Building the environment in {VENV}: about 7 GB the first time.")
    # Updated in place, as jobs may be running; but one that was moved has wrong paths in it.
    home = VENV / ".home"
    if not (home.exists() and home.read_text() == f"{ROOT} {sys.executable}"):
        venv.create(VENV, clear=True, symlinks=True, with_pip=True)
        home.write_text(f"{ROOT} {sys.executable}")
    python = str(VENV / "bin" / "python")
    install = [python, "-m", "uv", "pip", "install", "--quiet", "--compile-bytecode"]
    for command in (
        [python, "-m", "pip", "install", "--quiet", UV],
        [*install, "--requirements", "tools/requirements.lock"],
        [*install, "--no-deps", "--editable", "."],
    ):
        subprocess.run(command, cwd=ROOT, check=True)
    built.write_text(mark)


def main() -> None:
    try:
        with (ROOT / ".venv.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            build(sys.argv[1])
    except subprocess.CalledProcessError:
        sys.exit("error: installation failed; it needs PyPI, a C compiler and Python's headers")
    except OSError as error:
        sys.exit(f"error: cannot build {VENV}: {error.strerror}")
    except KeyboardInterrupt:
        sys.exit("error: interrupted")


if __name__ == "__main__":
    main()
