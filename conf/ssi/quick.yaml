# EMG and video with the encoders that learn fastest: for one speaker and under an hour of data.
base: small.yaml
emg_encoder: emg_dilated
video_encoder: lip_dilated
model_conf: {phone_weight: 4.0}

optim: muon
optim_conf: {lr: 1.0e-2, weight_decay: 0.1}
best_model_criterion: [[valid, mel_distance, min]]

# These encoders spend nothing on padding, so every batch can be a new draw.
batch_type: unsorted
shuffle_within_batch: true
