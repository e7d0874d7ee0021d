import av
import numpy as np
import pytest
from praatio import textgrid

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.video import ArrayVideo, open_video
from espnet_cisbwe.ssi.emg import EmgPreparation
from espnet_cisbwe.ssi.face.cascade import mouth_boxes
from espnet_cisbwe.ssi.mouth import VideoPreparation
from espnet_cisbwe.ssi.phones import frame_phones, phone_list
from espnet_cisbwe.ssi.streams import Preparation, Recording, common_duration
from espnet_cisbwe.ssi.takes import Take, pair_takes
from support import snr

RATE = 22050 / 256


@pytest.mark.parametrize(("fs", "mains"), [(2048, 50), (1000, 60), (600, 50)])
def test_hum_and_offset_go_and_the_signal_stays_in_time(fs, mains):
    def tone(frequency, rate, samples):
        return np.sin(2 * np.pi * frequency * np.arange(samples) / rate)[:, None]

    raw = (
        tone(26, fs, 3 * fs) + 500 + 30 * tone(mains, fs, 3 * fs) + 10 * tone(3 * mains, fs, 3 * fs)
    )
    prepared = EmgPreparation(fs, 1, mains)(raw, 258, RATE)
    assert snr(prepared, tone(26, 8 * RATE, 8 * 258)) > 18


@pytest.mark.parametrize("fps", [15, 30, 60])
def test_video_is_picked_by_time(fps, tmp_path):
    with av.open(str(tmp_path / "v.avi"), "w") as container:
        stream = container.add_stream("ffv1", fps, width=64, height=48)
        for i in range(2 * fps):  # Brightness tells the time.
            frame = np.full((48, 64, 3), 20 + 100 * (i + 0.5) / fps, "u1")
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
    video, prepare = open_video(tmp_path / "v.avi", 25), VideoPreparation("mouth", 25, 16)
    mouth = prepare.find_mouth(video)
    assert mouth.frames == 50
    seconds = (mouth.crops(range(50)).mean((1, 2)) - 20) / 100
    np.testing.assert_allclose(seconds, (np.arange(50) + 0.5) / 25, atol=0.5 / fps + 0.03)


def test_an_overlong_take_is_refused_before_it_is_read():
    settings = Preparation({})
    for emg, video in (
        (np.broadcast_to(np.float32(0), (10**11, 8)), None),
        (None, np.broadcast_to(np.uint8(0), (10**6, 2000, 2000))),
    ):
        with pytest.raises(InputError, match="the limit for a take is 60 s"):
            Recording(settings, emg, video, longest=60)


def test_only_tracks_of_one_file_may_differ_by_half_a_second():
    seconds = {"the video": 3.0, "the audio": 3.5}
    assert common_duration(seconds, same_clock=True) == 3.0
    with pytest.raises(InputError, match="the durations disagree"):
        common_duration(seconds)
    with pytest.raises(InputError, match="the durations disagree"):
        common_duration({"the video": 9.0, "the audio": 3.5}, same_clock=True)


def test_a_box_is_cut_out():
    frames = np.zeros((5, 40, 60), "u1")
    frames[:, 10:30, 35:55] = 200
    video, prepare = ArrayVideo(frames, 25), VideoPreparation([35, 10, 20, 20], 25, 8)
    assert (prepare.find_mouth(video).crops(range(5)) == 200).all()
    for crop, cause in (
        ([50, 10, 20, 20], "not inside"),
        ("face", "found no face"),
        ("face_box", "found a face in only 0"),
    ):
        with pytest.raises(InputError, match=cause):
            VideoPreparation(crop).find_mouth(video)


def test_the_detected_box_holds_what_moves_in_a_real_face(shared):
    video = open_video(shared / "data/grid/s1/bbaf2n.mpg", 25)
    left, top, width, height = mouth_boxes(video.grey, 75, 25, video.name)[35]
    assert left + 0.25 * width < 158 < left + 0.75 * width  # The lips, as seen in that frame.
    assert top + 0.25 * height < 215 < top + 0.75 * height


@pytest.mark.parametrize("form", ["short_textgrid", "long_textgrid"])
def test_phones_keep_their_case_and_nothing_is_made_up(form, tmp_path):
    grid, phones = textgrid.Textgrid(), phone_list(tmp_path / "absent")
    grid.addTier(textgrid.IntervalTier("words", [(0, 3, "word")]))
    grid.addTier(textgrid.IntervalTier("Phones", [(1, 2, "B"), (2, 3, "b")], 0, 3))
    grid.save(str(tmp_path / "g"), form, True)
    assert len(phones) == 30
    assert list(frame_phones(tmp_path / "g", phones, 4, 1)) == [
        0,
        phones.index("B"),
        phones.index("b"),
        -1,
    ]


def test_a_silent_take_prefers_its_own_sessions_partner():
    takes = [Take(f"v{day}", "s", "hola", False, day, f"{day}.wav") for day in "12"]
    takes += [
        Take("a", "s", "hola", True, "2"),
        Take("b", "mute", "hola", True),
        Take("c", "s", "no", True),
    ]
    paired, problems = pair_takes(takes, lambda take: take.text)
    assert [take.audio for take in paired[2:]] == ["2.wav", "1.wav"]
    assert problems == ["c is silent, and no voiced take has its text"]
