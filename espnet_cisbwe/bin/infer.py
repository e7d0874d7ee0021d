"""Restore speech: extend the bandwidth of recordings or, with a silent speech model,
synthesise it from EMG and video."""

import contextlib
import io
import sys
import time
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from espnet_cisbwe import __version__
from espnet_cisbwe.command.batch import Batch, extension_batch
from espnet_cisbwe.command.extension import Outcome, plot_outcome, process_all
from espnet_cisbwe.command_line import Parser, command
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.inference.extender import BandwidthExtender
from espnet_cisbwe.io.model_files import ModelFiles, find_model


def build_parser() -> Parser:
    parser = Parser(prog="cisbwe", description=__doc__)
    add = parser.add_argument
    add(
        "inputs",
        nargs="*",
        type=Path,
        metavar="INPUT",
        help="files, folders, a wav.scp, a Kaldi data directory, or - for raw PCM",
    )
    add("-o", "--output", "--output_dir", type=Path, required=True, help="a file, a folder or -")
    add("--model", "--model_file", help="a bundled name, folder, archive, .onnx or Hugging Face id")
    add("--fs", type=int, help="the output's sampling rate, if lower than the model's")
    add("--cutoff", type=float, help="where the input's content ends, in Hz (default: measured)")
    add("--device", default="cpu", help="cpu or cuda")
    add("--format", default="wav", type=str.lower, help="in a folder: wav, flac, ogg, opus or mp3")
    add("--subtype", type=str.upper, help="such as PCM_16 (default: FLOAT in WAV, PCM_24 in FLAC)")
    add("--plot", action="store_true", help="save spectrograms beside each output")
    add("--version", action="version", version=__version__)
    add = parser.add_argument_group("raw 16-bit PCM on standard input").add_argument
    add("--input_fs", type=int, help="its sampling rate")
    add("--channels", type=int, default=1)
    add = parser.add_argument_group("silent speech").add_argument
    add("--video", type=Path, help="the video that goes with one EMG file")
    add("--vocoder", default="hiftnet", help="hiftnet, or griffin_lim to work offline")
    add("--vocoder_file", help="HiFTNet's zip, folder or g_* file (default: download it)")
    add("--extend", action="store_true", help="pass the speech through the bundled extender")
    add = parser.add_argument_group("as in ESPnet").add_argument
    add("--data_path_and_name_and_type", action="append", default=[], metavar="SCP,NAME,TYPE")
    add("--key_file", type=Path, help="only these ids")
    add("--train_config", type=Path, help="the config of --model_file, if it is not beside it")
    return parser


def stream_pcm(model: ModelFiles, args: Namespace) -> None:
    if args.input_fs is None or str(args.output) != "-" or list(map(str, args.inputs)) != ["-"]:
        raise InputError("raw PCM streams as: cisbwe - -o - --input_fs RATE")
    extender = BandwidthExtender.from_pretrained(model, args.device, args.fs, threads=1)
    stream = extender.stream(args.input_fs, args.cutoff, args.channels)
    clipped = 0

    def emit(block: np.ndarray) -> None:
        nonlocal clipped
        clipped += int(np.count_nonzero(np.abs(block) > 1))
        sys.stdout.buffer.write((block * 32768).round().clip(-32768, 32767).astype("<i2").tobytes())
        sys.stdout.buffer.flush()

    pending = b""
    while received := sys.stdin.buffer.read1(1 << 16):  # type: ignore[union-attr]
        pending += received
        whole = len(pending) - len(pending) % (2 * args.channels)
        emit(stream(np.frombuffer(pending[:whole], "<i2").reshape(-1, args.channels)))
        pending = pending[whole:]
    emit(stream.flush())
    if clipped:
        print(f"warning: {clipped} samples were clipped; lower the input's level", file=sys.stderr)
    if pending:
        raise InputError("standard input ended in the middle of a sample")


def summary(written: Sequence[Outcome], batch: Batch, seconds: float) -> str:
    where = f"{len(written)} of {len(batch.targets)} files to {batch.output}"
    if len(batch.targets) == 1:
        where = str(written[0].target.output)
    duration = sum(outcome.seconds for outcome in written)
    line = f"wrote {where}: {duration:.1f} s at {batch.fs} Hz in {seconds:.1f} s"
    cutoffs = np.concatenate([outcome.cutoffs for outcome in written])
    if len(found := sorted({f"{c / 1000:.1f}" for c in cutoffs[~np.isnan(cutoffs)]}, key=float)):
        line += f"; extended from {found[0]}" + f" to {found[-1]}" * (len(found) > 1) + " kHz"
    if whole := sum(len(o.cutoffs) > 0 and np.isnan(o.cutoffs).all() for o in written):
        line += f"; {whole} already full-band and not extended"
    return line


def run(batch: Batch, plot: bool) -> int:
    started, written = time.perf_counter(), []
    layout = "{percentage:3.0f}% |{bar}| {elapsed}<{remaining}"
    with tqdm(total=len(batch.targets), bar_format=layout, leave=False, disable=None) as bar:

        def advance(share: float) -> None:
            bar.update(min(share, len(batch.targets) - bar.n))

        for outcome in process_all(batch.process, batch.targets, batch.workers, advance):
            if outcome.error:
                bar.write(
                    f"error: {outcome.error}" + "; skipped" * (len(batch.targets) > 1), sys.stderr
                )
                continue
            written.append(outcome)
            if outcome.warning:
                bar.write(f"warning: {outcome.warning}", sys.stderr)
            if outcome.clipped:
                bar.write(
                    f"warning: {outcome.clipped} samples of {outcome.target.output} were clipped; "
                    "a float WAV would hold them",
                    sys.stderr,
                )
            if plot:
                plot_outcome(outcome)
    if written:
        batch.finish([outcome.target for outcome in written])
        print(summary(written, batch, time.perf_counter() - started))
    return int(len(written) < len(batch.targets))


@command
def main(argv: Sequence[str]) -> int:
    args = build_parser().parse_intermixed_args(argv)
    if bool(args.inputs or args.video) == bool(args.data_path_and_name_and_type):
        raise InputError("name the inputs, as in: cisbwe call.wav -o call_48k.wav")
    model = find_model(args.model, args.train_config)
    if "-" in map(str, [args.output, *args.inputs]):
        stream_pcm(model, args)
        return 0
    if model.config["task"] == "ssi":
        with contextlib.redirect_stderr(io.StringIO()):  # ESPnet mentions Flash Attention.
            from espnet_cisbwe.command.synthesis import synthesis_batch

        return run(synthesis_batch(model, args), args.plot)
    return run(extension_batch(model, args), args.plot)


if __name__ == "__main__":
    sys.exit(main())
