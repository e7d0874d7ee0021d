"""The files of a silent speech command line."""

from argparse import Namespace
from functools import partial
from pathlib import Path

from espnet_cisbwe.command.batch import Batch, named_tables, plan, write_scp
from espnet_cisbwe.command.conversions import Conversion, Finder
from espnet_cisbwe.command.extension import Outcome, Progress, reporting
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.inference.synthesizer import SilentSpeechSynthesizer
from espnet_cisbwe.io.audio_output import write_blocks
from espnet_cisbwe.io.emg import find_emg
from espnet_cisbwe.io.files import find_files
from espnet_cisbwe.io.kaldi import read_scp
from espnet_cisbwe.io.model_files import ModelFiles
from espnet_cisbwe.io.video import VIDEO_SUFFIXES
from espnet_cisbwe.ssi.streams import STREAMS, Preparation, encoded_streams


def _stream_of(path: Path) -> str:
    return "video" if path.suffix.lower() in VIDEO_SUFFIXES else "emg"


def _from_tables(args: Namespace) -> dict[Conversion, dict[str, Path]]:
    tables = named_tables(args)
    if not set(tables) <= set(STREAMS):
        raise InputError("name the tables emg and video, as in emg.scp,emg,npy")
    entries = {name: read_scp(path) for name, path in tables.items()}
    return {
        target: {
            name: Path(table[target.key]) for name, table in entries.items() if target.key in table
        }
        for target in plan(args, next(iter(tables.values())))
    }


def _from_paths(
    args: Namespace, streams: list[str], find: Finder
) -> dict[Conversion, dict[str, Path]]:
    """Files that differ only in their suffix are one recording, as is a lone pair."""
    files = [*args.inputs, *filter(None, [args.video])]
    emg = [path for path in files if _stream_of(path) == "emg"]
    videos = {path.with_suffix(""): path for path in files if _stream_of(path) == "video"}
    if len(emg) == len(videos) == 1 and not emg[0].is_dir():
        videos = {emg[0].with_suffix(""): videos.popitem()[1]}
    elif args.video and args.inputs:
        raise InputError(f"--video {args.video} must go with one EMG file")
    paired = {path.with_suffix("") for path in emg}
    leading = emg + [path for stem, path in videos.items() if stem not in paired]
    recordings = {}
    for target in plan(Namespace(**vars(args) | {"inputs": leading}), None, find):
        path = Path(target.source)
        video = videos.get(path.with_suffix("")) or ("video" in streams and _video_beside(path))
        recordings[target] = ({"video": video} if video else {}) | {_stream_of(path): path}
    return recordings


def _video_beside(path: Path) -> Path | None:
    names = (path.with_suffix(case(s)) for s in sorted(VIDEO_SUFFIXES) for case in (str, str.upper))
    return next((name for name in names if name.is_file()), None)


def synthesis_batch(model: ModelFiles, args: Namespace) -> Batch:
    if args.fs or args.cutoff or args.plot:
        raise InputError("--fs, --cutoff and --plot apply to bandwidth extension models only")
    streams = encoded_streams(model.config)
    find: Finder = partial(find_files, suffixes=VIDEO_SUFFIXES)
    if "emg" in streams:
        find = partial(find_emg, fs=Preparation(model.config).emg.fs)
    listed = args.data_path_and_name_and_type
    recordings = _from_tables(args) if listed else _from_paths(args, streams, find)
    synthesizer = SilentSpeechSynthesizer.from_pretrained(
        model, args.device, args.vocoder, args.vocoder_file, args.extend
    )

    def process(target: Conversion, progress: Progress) -> Outcome:
        sources = recordings[target]
        mel = synthesizer.transduce(sources.get("emg"), sources.get("video")).mel
        outcome = Outcome(target, len(mel) / synthesizer.network.preparation.mel.frame_rate)
        if absent := [name for name in streams if name not in sources]:
            outcome.warning = f"{target.source} has no {absent[0]}; synthesised without it"
        blocks = reporting(synthesizer.speak(mel), outcome.seconds * synthesizer.fs, progress)
        outcome.clipped = write_blocks(target.output, blocks, synthesizer.fs, 1, args.subtype)
        return outcome

    return Batch(
        list(recordings), args.output, synthesizer.fs, process, partial(write_scp, args.output)
    )
