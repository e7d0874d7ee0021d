"""Restore speech: extend the bandwidth of recordings or, with a silent speech model,
synthesise it from EMG and video, and write down its words."""

import contextlib
import io
import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from espnet_cisbwe import __version__
from espnet_cisbwe.command.batch import Batch
from espnet_cisbwe.command.console import run_batch
from espnet_cisbwe.command.extension import ExtensionSettings
from espnet_cisbwe.command.extension_batch import extension_batch
from espnet_cisbwe.command.options import FileOptions
from espnet_cisbwe.command.pipe import STANDARD_STREAM, PipeOptions, run_pipe
from espnet_cisbwe.command_line import Parser, command
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.model_files import ModelFiles, find_model
from espnet_cisbwe.ssi.words.language import Language, add_language_options

_EXTENSION_OPTIONS = ("fs", "cutoff", "denoise", "keep_noise", "strength", "input_fs", "plot")


def build_parser() -> Parser:
    """Declare the options of `cisbwe`."""
    parser = Parser(prog="cisbwe", description=__doc__)
    add = parser.add_argument
    add(
        "inputs",
        nargs="*",
        type=Path,
        metavar="INPUT",
        help="files, folders, a wav.scp, a Kaldi data directory, or - for WAV or raw PCM",
    )
    add("-o", "--output", "--output_dir", type=Path, required=True, help="a file, a folder or -")
    add("--model", "--model_file", help="a bundled name, folder, archive, .onnx or Hugging Face id")
    add("--fs", type=int, help="the output's sampling rate, if lower than the model's")
    add("--cutoff", type=float, help="where the input's content ends, in Hz (default: found)")
    add("--denoise", action="store_true", help="also remove noise and hum")
    add("--keep_noise", type=float, metavar="SHARE", help="denoise, but leave this share, as 0.1")
    add("--strength", type=float, metavar="X", help="a factor on the added band (default: 1)")
    add("--device", default="cpu", help="cpu or cuda")
    add(
        "--format",
        type=lambda name: name.lower().lstrip("."),
        help="in a folder: wav (default), flac, ogg, opus, mp3, m4a, mp4, mov, mkv, webm, or same "
        "for each input's own; on standard output: wav or raw",
    )
    add("--subtype", type=str.upper, help="such as PCM_16 (default: FLOAT in WAV, PCM_24 in FLAC)")
    add("--plot", action="store_true", help="save spectrograms beside each output")
    add("--overwrite", action="store_true", help="replace any file, even if up to date")
    add("--report", type=Path, metavar="FILE.csv", help="write a table with a row for each input")
    add("--jobs", type=int, metavar="N", help="how many cores to use (default: all)")
    add("--version", action="version", version=__version__)

    add = parser.add_argument_group("audio without a header").add_argument
    add("--input_fs", type=int, help="the rate of such files, or of 16-bit PCM on standard input")
    add("--channels", type=int, help="the number of channels on standard input (default: 1)")

    add = parser.add_argument_group("silent speech").add_argument
    add("--video", type=Path, help="the video that goes with one EMG file")
    add(
        "--vocoder",
        help="hiftnet, hiftnet_small or griffin_lim (default: the model's own, or else hiftnet)",
    )
    add("--vocoder_file", help="a trained vocoder, or HiFTNet's files (default: download them)")
    add("--extend", action="store_true", help="pass the speech through the bundled extender")

    add_language_options(parser)

    add = parser.add_argument_group("as in ESPnet").add_argument
    add("--data_path_and_name_and_type", action="append", default=[], metavar="SCP,NAME,TYPE")
    add("--key_file", type=Path, help="only these ids")
    add("--train_config", type=Path, help="the config of --model_file, if it is not beside it")
    return parser


def _file_options(args: Namespace) -> FileOptions:
    if args.channels not in (None, 1):
        raise InputError("--channels applies to standard input only")
    if args.input_fs is not None and args.input_fs <= 0:
        raise InputError(f"--input_fs is {args.input_fs}; give a rate in Hz, such as 8000")
    if args.report and args.report.suffix.lower() != ".csv":
        raise InputError(f"cannot write the report {args.report}: its name must end in .csv")
    tables = {}
    for triple in args.data_path_and_name_and_type:
        fields = triple.rsplit(",", 2)
        if len(fields) != 3:
            raise InputError("--data_path_and_name_and_type takes the form wav.scp,speech,sound")
        path, name, _ = fields
        tables[name] = Path(path)
    return FileOptions(
        output=args.output,
        inputs=args.inputs,
        tables=tables,
        key_file=args.key_file,
        suffix=None if args.format == "same" else f".{args.format or 'wav'}",
        subtype=args.subtype,
        plot=args.plot,
        overwrite=args.overwrite,
        input_fs=args.input_fs,
        report=args.report,
    )


def _extension_settings(args: Namespace) -> ExtensionSettings:
    denoise = 1.0 if args.denoise else None
    if args.keep_noise is not None:
        if not 0 <= args.keep_noise <= 1:
            raise InputError(f"--keep_noise is {args.keep_noise:g}; give a share from 0 to 1")
        denoise = 1 - args.keep_noise
    return ExtensionSettings(args.fs, args.cutoff, denoise, args.strength)


def _pipe(model: ModelFiles, args: Namespace) -> None:
    if len(args.inputs) != 1 or args.report or args.plot or args.video or args.extend:
        raise InputError("- takes one input and no --report or --plot, as in: cisbwe - -o a.wav")
    options = PipeOptions(
        args.inputs[0],
        args.output,
        args.format,
        args.subtype,
        args.input_fs,
        args.channels,
        args.overwrite,
    )
    run_pipe(model, options, _extension_settings(args), args.device)


def _extension_batch(model: ModelFiles, args: Namespace) -> Batch:
    has_emg = any(path.suffix.lower() == ".npy" for path in args.inputs)
    if has_emg or args.video or args.extend:
        raise InputError("EMG, --video and --extend need a silent speech --model")
    settings = _extension_settings(args)
    return extension_batch(model, _file_options(args), settings, args.device, args.jobs)


def _synthesis_batch(model: ModelFiles, args: Namespace) -> Batch:
    for name in _EXTENSION_OPTIONS:
        if vars(args)[name] != build_parser().get_default(name):
            raise InputError(f"--{name} is for bandwidth extension only")
    # This loads torch and ESPnet, which prints an irrelevant line about Flash Attention.
    with contextlib.redirect_stderr(io.StringIO()):
        from espnet_cisbwe.command.synthesis_batch import SynthesisSettings, synthesis_batch
        from espnet_cisbwe.vocoder.hiftnet_files import choose_vocoder

    language = Language.from_options(args)
    vocoder, vocoder_file = choose_vocoder(model, args.vocoder, args.vocoder_file)
    settings = SynthesisSettings(vocoder, vocoder_file, args.extend, language)
    return synthesis_batch(model, _file_options(args), settings, args.device, args.video)


@command
def main(argv: Sequence[str]) -> int:
    """Run `cisbwe`. The exit status is 0 only if every input gave an output."""
    args = build_parser().parse_intermixed_args(argv)
    names_files = bool(args.inputs or args.video)
    names_tables = bool(args.data_path_and_name_and_type)
    if names_files == names_tables:
        raise InputError("name the inputs, as in: cisbwe call.wav -o call_48k.wav")
    if args.jobs is not None and args.jobs < 1:
        raise InputError(f"--jobs is {args.jobs}; give 1 or more, or leave it out to use all cores")
    model = find_model(args.model, args.train_config)
    about_words = Language.from_options(args).given
    if about_words and model.config["task"] != "ssi":
        raise InputError(f"--{about_words[0]} needs a silent speech --model")
    if STANDARD_STREAM in [args.output, *args.inputs]:
        _pipe(model, args)
        return 0
    if model.config["task"] == "ssi":
        batch = _synthesis_batch(model, args)
    else:
        batch = _extension_batch(model, args)
    if args.jobs and "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(args.jobs)
    return 0 if run_batch(batch, args.output, args.report) else 1


if __name__ == "__main__":
    sys.exit(main())
