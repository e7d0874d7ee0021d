# The published multimodal model, trained to cope with gaps and with a missing stream.
base: emg_video.yaml
augmentation_conf: {mask_seconds: 0.4}
model_conf: {stream_dropout: 0.15}
