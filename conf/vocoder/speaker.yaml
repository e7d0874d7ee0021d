# Adapts any vocoder to a silent speech model's predictions: --finetune_vocoder true
base: finetune.yaml
scheduler_conf: {T_max: 3}
scheduler2_conf: {T_max: 3}
max_epoch: 3
