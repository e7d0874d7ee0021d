"""Train a silent speech model."""

import sys
from collections.abc import Sequence

from espnet_cisbwe.command_line import command


@command
def main(argv: Sequence[str]) -> None:
    """Run ESPnet's training loop with the command line `argv`."""
    # Here, a missing extra is reported in one line.
    from espnet_cisbwe.tasks.ssi import SSITask

    SSITask.main(cmd=argv)


if __name__ == "__main__":
    sys.exit(main())
