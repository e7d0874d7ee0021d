"""Export a bandwidth extension model to ONNX."""

import sys
from collections.abc import Sequence
from pathlib import Path

from espnet_cisbwe.command_line import Parser, command
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.inference.export import export_onnx
from espnet_cisbwe.inference.torch_engine import load_generator
from espnet_cisbwe.io.model_files import find_model


@command
def main(argv: Sequence[str]) -> None:
    parser = Parser(prog="cisbwe-export", description=__doc__)
    parser.add_argument("-o", "--output", type=Path, required=True, help="the .onnx file to write")
    parser.add_argument("--model", help="as for cisbwe (default: the bundled model)")
    parser.add_argument("--input_fs", type=int, help="build in a resampler from this rate")
    parser.add_argument("--int8", action="store_true", help="quantise the network's matrices")
    args = parser.parse_args(argv)
    if args.output.suffix != ".onnx":
        raise InputError(f"cannot write {args.output}: its name must end in .onnx")
    generator, facts = load_generator(find_model(args.model))
    export_onnx(generator, facts, args.output, args.input_fs, args.int8)
    print(f"wrote {args.output}")


if __name__ == "__main__":
    sys.exit(main())
