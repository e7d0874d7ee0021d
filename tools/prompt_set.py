"""Write a test set of short prompts from each voice of Debian's asterisk-core-sounds-*-g722."""

import sys
from collections.abc import Sequence
from pathlib import Path

from espnet_cisbwe.command_line import Parser, command
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.kaldi import Utterance, write_data_dir

_G722_BYTES_A_SECOND = 8000
_SECONDS = (1.5, 2.5)
# These files hold tones, and no speech.
_NOT_SPEECH = ("beep", "tone", "monkeys", "confbridge-join", "confbridge-leave")


def _is_short_speech(path: Path) -> bool:
    seconds = path.stat().st_size / _G722_BYTES_A_SECOND
    return _SECONDS[0] <= seconds <= _SECONDS[1] and not any(x in path.stem for x in _NOT_SPEECH)


@command
def main(argv: Sequence[str]) -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the data directory to write")
    parser.add_argument("voices", nargs="+", type=Path, help="a folder of .g722 files for each")
    parser.add_argument("--count", type=int, default=50, help="prompts of each voice")
    args = parser.parse_args(argv)
    utterances = []
    for voice in args.voices:
        paths = sorted(filter(_is_short_speech, voice.absolute().glob("*.g722")))
        if len(paths) < args.count:
            raise InputError(f"{voice} has {len(paths)} short prompts, and not {args.count}")
        for index in range(args.count):
            path = paths[index * len(paths) // args.count]
            utterances.append(Utterance(f"{voice.name}_{path.stem}", voice.name, str(path), None))
    write_data_dir(args.folder, utterances)


if __name__ == "__main__":
    sys.exit(main())
