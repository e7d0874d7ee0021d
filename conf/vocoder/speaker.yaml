# Adapts any vocoder to a silent speech model's predictions: --finetune_vocoder true
base: finetune.yaml
