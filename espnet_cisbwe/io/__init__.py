"""Files: audio, video, Kaldi tables, configs, archives and models."""
