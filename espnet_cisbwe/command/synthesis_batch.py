"""Synthesising speech from files of EMG and lip video. Importing this module loads torch."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from espnet_cisbwe.command.batch import Batch, Progress, with_progress
from espnet_cisbwe.command.conversions import (
    Conversion,
    Finder,
    conversions_of_paths,
)
from espnet_cisbwe.command.options import FileOptions
from espnet_cisbwe.command.outcome import Outcome
from espnet_cisbwe.command.plan import Plan, count_passed_over, plan_table
from espnet_cisbwe.command.transcripts import text_checksum, write_transcript
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.inference.synthesizer import SilentSpeechSynthesizer
from espnet_cisbwe.io.audio_output import write_blocks
from espnet_cisbwe.io.emg import find_emg
from espnet_cisbwe.io.files import find_files
from espnet_cisbwe.io.kaldi import read_scp
from espnet_cisbwe.io.marks import make_mark
from espnet_cisbwe.io.model_files import ModelFiles
from espnet_cisbwe.io.provenance import SYNTHETIC_SPEECH, describe_model
from espnet_cisbwe.io.video import VIDEO_SUFFIXES
from espnet_cisbwe.ssi.streams import STREAMS, Preparation, encoded_streams
from espnet_cisbwe.ssi.words.language import Language

# For each conversion, its input files by the name of their stream: "emg" or "video".
_Recordings = dict[Conversion, dict[str, Path]]


@dataclass(frozen=True)
class SynthesisSettings:
    """The choices, besides the model, that decide what is said and how it sounds.

    Attributes:
        vocoder: The name of the vocoder.
        vocoder_file: Its weights, if they are not to be downloaded.
        extend: Whether to pass the speech through the bundled bandwidth extender.
        language: What may be said.
    """

    vocoder: str
    vocoder_file: str | None = None
    extend: bool = False
    language: Language = field(default_factory=Language)


def synthesis_batch(
    model: ModelFiles,
    options: FileOptions,
    settings: SynthesisSettings,
    device: str,
    video: Path | None = None,
) -> Batch:
    """Find the inputs, load the model, and check that the outputs can be written.

    Args:
        video: The video that goes with the one EMG file among the inputs.
    """
    streams = encoded_streams(model.config)
    if options.tables:
        plan = plan_table(next(iter(options.tables.values())), options)
        recordings = _recordings_of_tables(options, plan.conversions)
    else:
        recordings = _recordings_of_paths(options, video, streams, _finder(model, streams))
        plan = Plan(list(recordings))
    read = [path for files in recordings.values() for path in files.values()]
    plan.other_inputs += [*read, *options.tables.values()]
    plan.passed_over = count_passed_over(options, read)
    plan.other_inputs += settings.language.files
    synthesizer = SilentSpeechSynthesizer.from_pretrained(
        model,
        device,
        settings.vocoder,
        settings.vocoder_file,
        settings.extend,
        **vars(settings.language),
    )
    plan.writes_text = synthesizer.knows_words
    plan.check(options)

    fs = synthesizer.fs
    made_with = {
        "model": describe_model(model),
        "vocoder": settings.vocoder,
        "vocoder_file": Path(settings.vocoder_file).name if settings.vocoder_file else None,
        "extend": settings.extend,
    }

    def convert(conversion: Conversion, progress: Progress) -> Outcome:
        files = recordings[conversion]
        notes: list[str] = []
        transduction = synthesizer.transduce(
            files.get("emg"), files.get("video"), warn=notes.append
        )
        mel = transduction.mel
        text = transduction.text
        outcome = Outcome(conversion, len(mel) / synthesizer.network.preparation.mel.frame_rate)
        outcome.warnings += notes
        if conversion.output.suffix.lower() in VIDEO_SUFFIXES:
            outcome.warnings.append(f"{conversion.output} holds only the speech, with no picture")
        for name in streams:
            if name not in files:
                warning = f"{conversion.source} has no {name}; synthesised without it"
                outcome.warnings.append(warning)
        blocks = with_progress(synthesizer.speak(mel), outcome.seconds * fs, progress)
        checksum = None if text is None else text_checksum(text)
        mark = make_mark(SYNTHETIC_SPEECH, made_with | {"text": checksum})
        outcome.loud_samples = write_blocks(conversion.output, blocks, fs, 1, options.subtype, mark)
        if text is not None:
            write_transcript(conversion.transcript, text)
        return outcome

    return Batch(plan, fs, convert, make_mark(SYNTHETIC_SPEECH, made_with))


def _finder(model: ModelFiles, streams: Sequence[str]) -> Finder:
    """Search folders for EMG if the model reads it, and otherwise for video."""
    if "emg" in streams:
        return partial(find_emg, fs=Preparation(model.config).emg.fs)
    return partial(find_files, suffixes=VIDEO_SUFFIXES)


def _recordings_of_tables(options: FileOptions, conversions: Sequence[Conversion]) -> _Recordings:
    """Give each conversion the files that the tables list under its id."""
    if not set(options.tables) <= set(STREAMS):
        raise InputError("name the tables emg and video, as in emg.scp,emg,npy")
    tables = {name: read_scp(path) for name, path in options.tables.items()}
    recordings = {}
    for conversion in conversions:
        key = conversion.key
        recordings[conversion] = {
            name: Path(table[key]) for name, table in tables.items() if key in table
        }
    return recordings


def _recordings_of_paths(
    options: FileOptions, given_video: Path | None, streams: Sequence[str], find: Finder
) -> _Recordings:
    """Pair files that differ only in their suffix. One EMG file and one video are a pair too."""
    paths = list(options.inputs)
    if given_video:
        paths.append(given_video)
    emg_paths = [path for path in paths if _stream_of(path) == "emg"]
    videos = {path.with_suffix(""): path for path in paths if _stream_of(path) == "video"}
    if len(emg_paths) == len(videos) == 1 and not emg_paths[0].is_dir():
        (only_video,) = videos.values()
        videos = {emg_paths[0].with_suffix(""): only_video}
    elif given_video and options.inputs:
        raise InputError(f"--video {given_video} must go with one EMG file")

    emg_stems = {path.with_suffix("") for path in emg_paths}
    unpaired_videos = [path for stem, path in videos.items() if stem not in emg_stems]
    recordings = {}
    for conversion in conversions_of_paths(emg_paths + unpaired_videos, options, find):
        path = Path(conversion.source)
        files = {_stream_of(path): path}
        video = videos.get(path.with_suffix(""))
        if video is None and "video" in streams:
            video = _video_beside(path)
        if video:
            files.setdefault("video", video)
        recordings[conversion] = files
    return recordings


def _stream_of(path: Path) -> str:
    return "video" if path.suffix.lower() in VIDEO_SUFFIXES else "emg"


def _video_beside(path: Path) -> Path | None:
    """Find a video whose name differs from this file's only in its suffix."""
    for suffix in sorted(VIDEO_SUFFIXES):
        for video in path.with_suffix(suffix), path.with_suffix(suffix.upper()):
            if video.is_file():
                return video
    return None
