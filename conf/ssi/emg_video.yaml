# The published multimodal model: two Branchformers, summed. Needs a GPU.
base: emg.yaml
emg_encoder: emg_branchformer
video_conf: {crop: face, fps: 30}
video_encoder: lip_branchformer
video_alignment: before
lip_checkpoint: model_average.pth
optim_conf: {lr: 1.0e-4}
batch_bins: 2500
