# The bundled model's listener, second phase: the same at 48 kHz.
base: listener_16k.yaml
fs: 48000
segment_size: 96256
valid_segment_size: 192000
degradation_conf: {cutoffs: [900, 16500], common_rates: [4000, 8000, 8000, 8000, 16000, 24000]}
scene_conf: {full_band: 0.25}
optim_conf: {lr: 2.0e-3}
scheduler_conf: {T_max: 7, eta_min: 1.0e-4}
max_epoch: 7
keep_nbest_models: 7
