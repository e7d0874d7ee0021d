"""Export a bandwidth extension model to ONNX."""

import sys
from collections.abc import Sequence
from pathlib import Path

from espnet_cisbwe.command.overwriting import refuse_replacing, refuse_writing_to_inputs
from espnet_cisbwe.command_line import Parser, command
from espnet_cisbwe.errors import InputError, import_extra
from espnet_cisbwe.io.marks import is_our_output
from espnet_cisbwe.io.model_files import ModelFiles, find_model
from espnet_cisbwe.io.provenance import ADDS_A_BAND, output_mark


def build_parser() -> Parser:
    """Declare the options of `cisbwe-export`."""
    parser = Parser(prog="cisbwe-export", description=__doc__)
    parser.add_argument("-o", "--output", type=Path, required=True, help="the .onnx file to write")
    parser.add_argument("--model", help="as for cisbwe (default: the bundled model)")
    parser.add_argument("--input_fs", type=int, help="build in a resampler from this rate")
    parser.add_argument("--int8", action="store_true", help="quantise the network's matrices")
    parser.add_argument("--overwrite", action="store_true", help="replace a file that is not ours")
    return parser


def _export(model: ModelFiles, path: Path, input_fs: int | None, int8: bool) -> None:
    """Export the model, with a mark as the description of the graph."""
    import_extra("onnx", "export")
    # These load torch, which a refusal should not have to wait for.
    from espnet_cisbwe.inference.export import export_onnx
    from espnet_cisbwe.inference.torch_engine import load_generator

    generator, facts = load_generator(model)
    settings = {"input_fs": input_fs, "int8": int8}
    mark = output_mark(ADDS_A_BAND, model, settings)
    export_onnx(generator, facts, path, input_fs, int8, mark=mark)


@command
def main(argv: Sequence[str]) -> None:
    """Run `cisbwe-export`."""
    args = build_parser().parse_args(argv)
    if args.output.suffix != ".onnx":
        raise InputError(f"cannot write {args.output}: its name must end in .onnx")
    model = find_model(args.model)
    refuse_writing_to_inputs([args.output], [model.require_weights()])
    refuse_replacing([args.output], is_our_output, args.overwrite)
    _export(model, args.output, args.input_fs, args.int8)
    print(f"wrote {args.output}")


if __name__ == "__main__":
    sys.exit(main())
