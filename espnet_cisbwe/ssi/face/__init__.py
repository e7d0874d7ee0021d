"""Finding a face in a video, and following its mouth. Start at `tracker.track_mouth`."""
