# The video branch of the published multimodal model, alone.
base: emg_video.yaml
emg_encoder: null
