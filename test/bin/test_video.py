"""A video keeps its picture and its other tracks, in time with the new sound."""

import shutil
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile

from espnet_cisbwe.bin.infer import main
from espnet_cisbwe.io.audio import open_audio
from espnet_cisbwe.io.audio_output import write_audio
from espnet_cisbwe.io.marks import is_our_output
from media import FS, add_audio, add_video, audio_packets, burst, frame_number, mux, video_packets
from support import files_in, only_error, snr

FRAMES = 20
CHAPTERS = [
    {"id": 1, "start": 0, "end": 500, "time_base": Fraction(1, 1000), "metadata": {"title": "One"}}
]


def write_video(name, picture="libx264", sound="aac", picture_start=0.0, sound_start=0.0):
    """A video whose tone starts 0.4 s into its sound."""
    with av.open(name, "w") as container:
        video = add_video(container, picture)
        audio = add_audio(container, sound)
        container.start_encoding()
        sound_packets = audio_packets(audio, burst(0.8, 0.4), sound_start)
        mux(container, video_packets(video, FRAMES, picture_start), sound_packets)


def tone_after_first_frame(name, track=0):
    """Time the tone against the picture by the timestamps, as a player does."""
    with av.open(name) as container:
        frames = list(container.decode(video=0))
    assert [frame_number(frame.to_ndarray(format="gray")) for frame in frames] == [*range(FRAMES)]
    with av.open(name) as container:
        for frame in container.decode(audio=track):
            samples = frame.to_ndarray()[0]
            full_scale = 1 if samples.dtype.kind == "f" else np.iinfo(samples.dtype).max
            loud = np.flatnonzero(np.abs(samples / full_scale) > 0.2)
            if len(loud):
                return frame.time + loud[0] / frame.sample_rate - frames[0].time


def packets(name, index):
    with av.open(name) as container:
        return [bytes(packet) for packet in container.demux(container.streams[index])]


@pytest.mark.parametrize(
    ("source", "output", "layout"),
    [
        ("a.mp4", "b.mp4", {}),
        ("a.mp4", "b.mkv", {"sound_start": 0.2}),
        ("a.mkv", "b.mov", {"picture_start": 0.2}),
        ("a.webm", "b.webm", {"picture": "libvpx", "sound": "libopus"}),
        ("a.ts", "b.mp4", {"picture_start": 5000, "sound_start": 5000.1}),
    ],
)
def test_the_picture_is_copied_and_stays_in_time(source, output, layout, call, capsys):
    write_video(source, **layout)
    assert main([source, "-o", output]) == 0
    expected = tone_after_first_frame(source)
    assert tone_after_first_frame(output) == pytest.approx(expected, abs=0.002)
    assert source == "a.ts" or packets(source, 0) == packets(output, 0)
    with av.open(output) as container:
        assert container.duration < 1.2 * av.time_base
        assert "synthetic" in {k.lower(): v for k, v in container.metadata.items()}["comment"]
    assert is_our_output(Path(output))
    assert main([source, "-o", output]) == 0
    printed = capsys.readouterr()
    assert "up to date" in printed.out and printed.err == ""


def test_other_tracks_keep_their_places_and_labels(call, capsys):
    Path("words.srt").write_text("1\n00:00:00,200 --> 00:00:00,600\nHello\n")
    with av.open("a.mkv", "w") as container, av.open("words.srt") as words:
        container.metadata["title"] = "Holiday"
        container.set_chapters(CHAPTERS)
        video = add_video(container, "libx264")
        commentary = add_audio(container, "aac")
        main_sound = add_audio(container, "aac")
        main_sound.metadata["language"] = "spa"
        main_sound.disposition = av.stream.Disposition.default.value
        subtitles = container.add_stream_from_template(words.streams[0])
        container.add_attachment("font.ttf", "font/ttf", b"glyphs" * 50000)
        container.start_encoding()
        line = next(words.demux())
        line.stream = subtitles
        sounds = [audio_packets(track, burst(0.8, 0.4)) for track in (commentary, main_sound)]
        mux(container, video_packets(video, FRAMES), *sounds, [line])

    assert main(["a.mkv", "-o", "b.mkv"]) == 0
    assert "no place" not in capsys.readouterr().err and is_our_output(Path("b.mkv"))
    for index in 0, 1, 3:
        assert packets("a.mkv", index) == packets("b.mkv", index)
    for track in 0, 1:
        expected = tone_after_first_frame("a.mkv", track)
        assert tone_after_first_frame("b.mkv", track) == pytest.approx(expected, abs=0.002)
    with av.open("b.mkv") as container:
        new = container.streams[2]
        assert (new.codec_context.name, new.language) == ("flac", "spa")
        assert new.disposition & av.stream.Disposition.default
        assert container.streams[4].data == b"glyphs" * 50000
        assert container.metadata["title"] == "Holiday"
        assert container.chapters()[0]["metadata"] == {"title": "One"}

    assert main(["a.mkv", "-o", "b.mp4"]) == 0
    warnings = capsys.readouterr().err
    assert "track 4 (subtitle)" in warnings and "track 5 (attachment)" in warnings
    assert main(["a.mkv", "-o", "b.webm"]) == 1
    assert "cannot hold the picture" in only_error(capsys.readouterr().err)
    assert files_in(Path()) == {"call.wav", "words.srt", "a.mkv", "b.mkv", "b.mp4"}


def test_a_folder_can_keep_each_file_s_format(call):
    Path("in").mkdir()
    write_video("in/a.MOV")
    write_video("in/b.avi", "mpeg4", "mp2")
    shutil.copy("call.wav", "in/c.wav")
    soundfile.write("in/d.aiff", call[:2000], 8000)
    assert main(["in", "-o", "out", "--format", "same"]) == 0
    assert files_in(Path("out")) == {"a.MOV", "b.mkv", "c.wav", "d.wav"}
    expected = tone_after_first_frame("in/b.avi")
    assert tone_after_first_frame("out/b.mkv") == pytest.approx(expected, abs=0.002)


@pytest.mark.parametrize(
    ("name", "codec", "advice"),
    [("a.3gp", "h263", "name a .mov file"), ("a.flv", "flv", "for its sound alone")],
)
def test_a_picture_that_mkv_cannot_hold_gets_other_advice(name, codec, advice, call, capsys):
    with av.open(name, "w") as container:
        video = container.add_stream(codec, 25, width=128, height=96)
        audio = add_audio(container, "aac")
        container.start_encoding()
        mux(container, video_packets(video, 3), audio_packets(audio, burst(0.2, 0.1)))
    assert main([name, "-o", "b.mkv"]) == 1
    assert advice in only_error(capsys.readouterr().err)
    if codec == "h263":
        assert main([name, "-o", "out", "--format", "same"]) == 0
        assert packets("out/a.mov", 0) == packets(name, 0)


@pytest.mark.parametrize(("name", "least_snr"), [("a.m4a", 20), ("a.mkv", 100)])
def test_the_soundtrack_is_the_extended_sound(name, least_snr, call, extender):
    assert main(["call.wav", "-o", name]) == 0
    assert snr(open_audio(Path(name)).mono(), extender(call, 8000)) > least_snr


@pytest.mark.parametrize("name", ["a.m4a", "a.mkv", "a.webm"])
def test_surround_channels_keep_their_order(name, tmp_path):
    frequencies = np.array([200, 300, 400, 60, 500, 600])
    tones = 0.3 * np.sin(2 * np.pi * frequencies * np.arange(FS // 4)[:, None] / FS)
    write_audio(tmp_path / name, tones.astype("f4"), FS)
    spectra = np.abs(np.fft.rfft(open_audio(tmp_path / name).segment(0), FS, axis=0))
    assert spectra.argmax(axis=0) == pytest.approx(frequencies, abs=2)
