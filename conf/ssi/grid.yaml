# A small video model for GRID. With no phone alignments, it learns a CTC head on words.
base: small.yaml
emg_conf: null
emg_encoder: null
vocabulary_size: 80
model_conf: {ctc_weight: 1.0}
scheduler_conf: {T_max: 40}
max_epoch: 40
