"""Timestamps, tracks and channels, in files that FFmpeg writes."""

import os
import sys

import av
import numpy as np
import pytest
import soundfile

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.audio import AUDIO_SUFFIXES, open_audio
from espnet_cisbwe.io.video import open_video
from media import (
    FPS,
    FS,
    add_audio,
    add_video,
    audio_packets,
    burst,
    frame_number,
    mux,
    onset,
    video_packets,
)

CODECS = {
    ".mp4": ("libx264", "aac"),
    ".mkv": ("libx264", "flac"),
    ".webm": ("libvpx", "libopus"),
    ".mpg": ("mpeg2video", "mp2"),
}


def write_film(path, audio_start=0.0, video_start=0.0, frames=75, options=None, codec=None):
    """A tone sounds 2 s into the soundtrack."""
    video_codec, audio_codec = CODECS[path.suffix]
    with av.open(str(path), "w", options=options) as container:
        video = add_video(container, codec or video_codec)
        audio = add_audio(container, audio_codec)
        pictures = video_packets(video, frames, video_start)
        mux(container, pictures, audio_packets(audio, burst(3, at=2), audio_start))
    return path


def write_sound(path, codec, wave, layout="mono", **timing):
    with av.open(str(path), "w") as container:
        stream = add_audio(container, codec, layout)
        mux(container, audio_packets(stream, wave, layout=layout, **timing))
    return path


@pytest.mark.parametrize("suffix", CODECS)
@pytest.mark.parametrize(("audio_start", "video_start"), [(0, 0), (0.48, 0), (0, 0.48)])
def test_sound_and_picture_share_a_clock(suffix, audio_start, video_start, tmp_path):
    path = write_film(tmp_path / f"a{suffix}", audio_start, video_start)
    heard = onset(open_audio(path))
    assert heard == pytest.approx(2 + audio_start, abs=0.025)
    video = open_video(path, FPS)
    seen = frame_number(video.grey(video.index_at(heard + 0.5 / FPS)))
    assert seen == round((2 + audio_start - video_start) * FPS)


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.m4a", "aac"), ("a.mka", "flac"), ("a.webm", "libopus"), ("a.opus", "libopus")],
)
def test_a_dropout_is_silence_and_is_noted(name, codec, tmp_path):
    audio = open_audio(write_sound(tmp_path / name, codec, burst(4, at=3), dropout=(1.0, 2.0)))
    assert audio.samples / audio.fs == pytest.approx(4, abs=0.025)
    assert onset(audio) == pytest.approx(3, abs=0.005)
    assert len(audio.notes) == 1 and "drops out for" in audio.notes[0]


@pytest.mark.parametrize(("start", "expected"), [(0.5, 1.5), (7200, 1)])
def test_sound_alone_keeps_a_delay_but_not_its_place_in_a_stream(start, expected, tmp_path):
    audio = open_audio(write_sound(tmp_path / "a.mka", "flac", burst(2, at=1), start=start))
    assert onset(audio) == pytest.approx(expected, abs=0.002)


def test_an_mp4_trimmed_by_an_edit_list(tmp_path):
    # What comes before time zero is stored, and an edit list hides it.
    path = write_film(tmp_path / "a.mp4", audio_start=-0.6, video_start=-0.6)
    audio = open_audio(path)
    assert audio.samples == len(audio.mono()) == 2.4 * FS
    assert onset(audio) == pytest.approx(1.4, abs=0.002)
    video = open_video(path, FPS)
    assert video.seconds == pytest.approx(2.4)
    assert frame_number(video.grey(0)) == 15


def test_a_second_track_is_noted(tmp_path):
    with av.open(str(tmp_path / "a.mka"), "w") as container:
        first = add_audio(container, "flac")
        second = add_audio(container, "flac")
        mux(container, audio_packets(first, burst(1, 0.2)), audio_packets(second, burst(1, 0.7)))
    audio = open_audio(tmp_path / "a.mka")
    assert onset(audio) == pytest.approx(0.2, abs=0.002)
    assert audio.notes == (f"{audio.name} has 2 audio tracks, and only track 1 was read",)


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.wav", "pcm_s16le"),
        ("a.flac", "flac"),
        ("a.opus", "libopus"),
        ("a.webm", "libopus"),
        ("a.m4a", "aac"),
        ("a.caf", "alac"),
        ("a.ac3", "ac3"),
    ],
)
def test_surround_channels_come_in_wav_order(name, codec, tmp_path):
    tones = [400, 600, 800, 60, 1000, 1200]  # The fourth channel carries only low frequencies.
    wave = 0.2 * np.sin(2 * np.pi * np.outer(np.arange(FS) / FS, tones))
    audio = open_audio(write_sound(tmp_path / name, codec, wave, "5.1"))
    spectra = np.abs(np.fft.rfft(audio.segment(0, FS), FS, axis=0))
    assert list(spectra.argmax(axis=0)) == tones


@pytest.mark.parametrize("channels", [3, 4, 5, 6, 7, 8])
def test_vorbis_channels_come_in_the_order_that_ffmpeg_gives(channels, tmp_path):
    tones = 200 * np.arange(1, channels + 1)
    wave = 0.2 * np.sin(2 * np.pi * np.outer(np.arange(8000) / 16000, tones))
    soundfile.write(tmp_path / "a.ogg", wave, 16000)
    with av.open(str(tmp_path / "a.ogg")) as container:
        packer = av.AudioResampler("flt")
        frames = [out for frame in container.decode(audio=0) for out in packer.resample(frame)]
    expected = np.concatenate([frame.to_ndarray().reshape(-1, channels) for frame in frames])
    found = open_audio(tmp_path / "a.ogg").segment(0, 4000)
    np.testing.assert_allclose(found, expected[:4000], atol=1e-4)


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp2", "mp2"), ("a.m4b", "aac"), ("a.wv", "wavpack"), ("a.wav", "libmp3lame")],
)
def test_less_common_files_are_found_and_read(name, codec, tmp_path):
    path = write_sound(tmp_path / name, codec, burst(3, at=2))
    assert path.suffix in AUDIO_SUFFIXES
    assert onset(open_audio(path)) == pytest.approx(2, abs=0.025)


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mka", "flac"), ("a.webm", "libopus"), ("a.wv", "wavpack"), ("a.wma", "wmav2")],
)
def test_a_truncated_container_is_refused(name, codec, tmp_path):
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, (3 * FS, 1))
    path = write_sound(tmp_path / name, codec, noise)
    assert open_audio(path).samples == pytest.approx(3 * FS, rel=0.03)
    os.truncate(path, path.stat().st_size * 2 // 3)
    with pytest.raises(InputError, match=r"truncated|cannot be read"):
        open_audio(path).mono()


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("a.mp4", {}),
        ("av1.mp4", {"codec": "libsvtav1"}),
        ("live.webm", {"options": {"live": "1"}}),
        ("live.mkv", {"options": {"live": "1"}}),
        ("a.mpg", {}),
    ],
)
@pytest.mark.parametrize("has_decord", [True, False])
def test_frames_are_found_in_any_order(name, settings, has_decord, tmp_path, monkeypatch):
    if not has_decord:
        monkeypatch.setitem(sys.modules, "decord", None)
    video = open_video(write_film(tmp_path / name, frames=150, **settings), FPS)
    assert video.seconds == pytest.approx(6, abs=0.025)
    wanted = [0, 1, 1, 20, 149, 70, 3, 0, 130]
    assert [frame_number(video.grey(index)) for index in wanted] == wanted


def test_a_phone_held_upright(tmp_path):
    path = write_film(tmp_path / "a.mp4", frames=25)
    stored = open_video(path, FPS).grey(24)
    # The matrix in the first track's header, in 16.16 fixed point, turns it clockwise.
    content = bytearray(path.read_bytes())
    matrix = content.index(b"tkhd") + 44
    content[matrix : matrix + 20] = np.array([0, 1 << 16, 0, -1 << 16, 0], ">i4").tobytes()
    path.write_bytes(content)
    np.testing.assert_allclose(open_video(path, FPS).grey(24), np.rot90(stored, -1), atol=2)


def test_a_truncated_video_is_refused(tmp_path):
    path = write_film(tmp_path / "a.mp4", options={"movflags": "faststart"})
    os.truncate(path, path.stat().st_size - 200)
    for read in open_audio, open_video:
        with pytest.raises(InputError, match="is truncated"):
            read(path, FPS)


def test_a_film_with_a_latin_1_name(tmp_path):
    path = write_film(tmp_path / "a.mp4").rename(tmp_path / os.fsdecode(b"caf\xe9.mp4"))
    assert onset(open_audio(path)) == pytest.approx(2, abs=0.002)
    assert frame_number(open_video(path, FPS).grey(30)) == 30


def test_grids_own_videos_start_at_their_first_frame(shared):
    path = shared / "data/grid/s1/bbaf2n.mpg"
    with av.open(str(path)) as container:
        frames = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    video = open_video(path, FPS)
    for index in 0, 40, 74, 10:
        expected = frames[index] @ [0.299, 0.587, 0.114]
        np.testing.assert_allclose(video.grey(index), expected, atol=0.01)
