# Silent speech from EMG alone, from video alone, and from both. The models with video need the
# pretrained lip encoder, model_average.pth, in the folder that you run this from.
title: EMG against EMG with video
recipe: ressint/ssi1
models:
  emg: # The multimodal model's EMG branch, so that only the video differs.
    train_config: conf/ssi/emg_video.yaml
    train_args: --video_encoder none --lip_checkpoint none
  emg_transformer: {train_config: conf/ssi/emg.yaml}
  video: {train_config: conf/ssi/video.yaml}
  emg_video: {train_config: conf/ssi/emg_video.yaml}
settings:
  published: {}
