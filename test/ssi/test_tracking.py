"""Following the mouth, against films whose motion is known."""

import tracemalloc

import matplotlib.cbook
import numpy as np
import pytest
import skimage.data
from PIL import Image

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.video import ArrayVideo, open_video
from espnet_cisbwe.ssi.face import networks
from espnet_cisbwe.ssi.face.square import Square
from espnet_cisbwe.ssi.mouth import VideoPreparation
from espnet_cisbwe.ssi.streams import Preparation, Recording
from moving_faces import FPS, MIDDLE, MOTIONS, errors, film, track

FRAMES = 25
TOLERANCE = 0.1  # In crop widths.


def portrait(picture):
    return np.stack([picture.convert("L")] * FRAMES)


@pytest.fixture(scope="module")
def astronaut():
    return portrait(Image.fromarray(skimage.data.astronaut()[:256, 100:356]))


@pytest.fixture(scope="module")
def admiral():
    with matplotlib.cbook.get_sample_data("grace_hopper.jpg") as file:
        return portrait(Image.open(file).crop((90, 40, 440, 390)).resize((170, 170)))


def at(offset):
    return lambda time: (1, MIDDLE + offset)


def gone_during(start, stop, offset=0):
    return lambda time: (1, MIDDLE + (9999 if start <= time < stop else offset))


def assert_follows(found, source, motion):
    assert errors(found, source, track(source), motion).max() < TOLERANCE


def crops(frames):
    return VideoPreparation().find_mouth(ArrayVideo(frames, FPS)).crops(range(len(frames)))


def test_a_square_is_cut_upright_and_without_aliasing():
    pixels = np.random.default_rng(0).integers(0, 256, (64, 64), "u1")
    turned = Square(32 + 32j, 64j).cut(Image.fromarray(pixels), 16)
    expected = np.rot90(pixels).reshape(16, 4, 16, 4).mean((1, 3))
    np.testing.assert_allclose(turned, expected, atol=1)


@pytest.mark.parametrize("motion", MOTIONS)
def test_the_crop_follows_a_portrait(astronaut, motion):
    found = track(film((astronaut, MOTIONS[motion])))
    assert_follows(found, astronaut, MOTIONS[motion])
    assert not found.notes


@pytest.mark.parametrize("clip", ["bbaf2n.mpg", "lbiq1s.mp4", "swiu4n.mp4"])
def test_the_crop_follows_a_speaker(shared, clip):
    video = open_video(shared / "data/grid/s1" / clip, FPS)
    source = np.stack([video.picture(25 + frame) for frame in range(FRAMES)])
    still = track(source)
    for name, motion in MOTIONS.items():
        found = track(film((source, motion)))
        assert errors(found, source, still, motion).max() < TOLERANCE, name
        assert not found.notes


def test_the_crop_is_centred_on_the_lips_and_level_with_the_eyes(astronaut):
    # These places were read off an enlargement of the photograph.
    eyes = (146.5 + 103.5j) - (103.5 + 101j)
    square = track(astronaut).squares[0]
    assert abs(square.centre - (123 + 143j)) < 0.05 * square.side
    assert abs(square.edge - eyes * 96 / 54) < 0.15 * square.side


def test_a_tilted_face_gives_the_crops_of_an_upright_one(astronaut):
    upright = crops(astronaut[:5]).astype(float)
    tilted = crops(film((astronaut[:5], MOTIONS["tilts left"])))
    assert np.abs(tilted - upright).mean() < 0.15 * upright.std()


def test_the_first_face_is_kept_when_another_grows_larger(astronaut):
    found = track(
        film(
            (astronaut[:, :, ::-1], lambda time: (0.8 + 0.6 * time, MIDDLE + 160)),
            (astronaut, at(-160)),
        )
    )
    assert_follows(found, astronaut, at(-160))
    (note,) = found.notes
    assert "more than one face" in note


def test_a_neighbour_does_not_stand_in_for_a_face_that_leaves(astronaut, admiral):
    neighbour = (admiral, lambda time: (0.85, MIDDLE + 150))
    found = track(film((astronaut, gone_during(0.39, 0.59)), neighbour))
    assert_follows(found, astronaut, at(0))
    assert "lost in 5 of 25 frames (0.40 to 0.60 s)" in found.notes[0]
    assert "more than one face" in found.notes[1]
    with pytest.raises(InputError, match=r"the video is lost at 0\.40 s"):
        track(film((astronaut, gone_during(0.39, 9)), neighbour))


def test_someone_who_passes_in_front_is_not_followed(astronaut, admiral):
    def passing(time):
        return 0.9, MIDDLE + 200 - 450 * time

    speaker = np.concatenate([astronaut, astronaut])
    found = track(film((speaker, at(0)), (np.concatenate([admiral, admiral]), passing)))
    assert errors(found, speaker, track(speaker), at(0))[-10:].max() < TOLERANCE
    assert "more than one face" in found.notes[-1]


def test_overlapping_windows_never_go_back_in_the_video(astronaut):
    frames = film((astronaut, MOTIONS["sways 20 px"]))
    asked = []

    class Watched(ArrayVideo):
        def _frame(self, index):
            asked.append(index)
            return super()._frame(index)

    mouth = VideoPreparation().find_mouth(Watched(frames, FPS))
    asked.clear()
    mouth.crops(range(15))
    np.testing.assert_array_equal(mouth.crops(range(10, FRAMES)), crops(frames)[10:])
    assert asked == list(range(FRAMES))


def test_a_face_is_lost_when_its_lips_leave_the_picture(astronaut):
    frames = film((astronaut, lambda time: (1, MIDDLE + 1j * min(700 * time, 165))))
    with pytest.raises(InputError, match="is lost at"):
        track(frames)


@pytest.mark.parametrize("start", [0, 10, 21])
def test_a_short_loss_is_reported_and_gives_no_blank_crops(astronaut, start):
    frames = astronaut.copy()
    frames[start : start + 4] = 0
    recording = Recording(Preparation({}), None, frames)
    (note,) = recording.notes
    assert f"4 of 25 frames ({start / FPS:.2f} to {(start + 4) / FPS:.2f} s)" in note
    prepared = recording.prepare(slice(0, recording.frames))["video"].astype(float)
    assert np.abs(prepared - crops(astronaut[:5])[2]).mean((1, 2)).max() < 5


def test_a_face_that_comes_and_goes_is_refused(astronaut):
    frames = astronaut.copy()
    frames[1::3] = 0
    with pytest.raises(InputError, match=r"lost in 8 of 25 frames \(.*later\)"):
        track(frames)


@pytest.mark.parametrize("name", ["coffee", "chelsea", "rocket"])
def test_a_picture_of_something_else_is_refused(name):
    picture = Image.fromarray(getattr(skimage.data, name)())
    with pytest.raises(InputError, match="found no face"):
        track(portrait(picture)[:2])


def test_frames_are_not_kept(astronaut):
    pixels = film((astronaut[:1], at(0)))[0]
    track(pixels[None])  # This loads the networks.

    class Decoded(ArrayVideo):
        def _frame(self, index):
            return pixels.copy()

    tracemalloc.start()
    VideoPreparation().find_mouth(Decoded(np.zeros((100, 1, 1), "u1"), FPS))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10 * pixels.nbytes


def test_only_the_known_weights_are_unpickled(monkeypatch):
    monkeypatch.setattr(networks, "file_digest", lambda *_: "another")
    with pytest.raises(InputError, match=r"not the file of mtcnn 1\.0\.0"):
        networks.Network("pnet")
