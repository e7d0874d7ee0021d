"""Reading grey video frames by time. Start at `open_video`."""

from espnet_cisbwe.io.video.base import ArrayVideo, Video
from espnet_cisbwe.io.video.file import VIDEO_SUFFIXES, open_video

__all__ = ["VIDEO_SUFFIXES", "ArrayVideo", "Video", "open_video"]
