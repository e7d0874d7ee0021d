# A small video model for GRID. With no phone alignments, it learns a CTC head on words.
base: small.yaml
emg_conf: null
emg_encoder: null
vocabulary_size: 80
augmentation_conf: {mask_seconds: 0.05}
model_conf: {ctc_weight: 4.0}
scheduler_conf: {T_max: 50}
max_epoch: 50
