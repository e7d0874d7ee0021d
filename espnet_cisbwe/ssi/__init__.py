"""Silent speech: from EMG and lip video to mel spectrograms."""
