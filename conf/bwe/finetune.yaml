# Adapts the bundled model to your own audio: --recipe own_audio/bwe1 --init_model bundled
# It needs no folders of noise or rooms, and leaves the listener as it is.
base: adaptive_48k_top_band.yaml
generator: null # That of the starting model.
eval_degradation: fixed_rate
eval_degradation_conf: {input_fs: 8000}
scene_conf: {reverberation: 0, recorded_noise: false, codecs: [gsm, g726, opus, mp3, aac]}
optim_conf: {lr: 2.0e-4}
optim2_conf: {lr: 2.0e-4}
scheduler: exponentiallr
scheduler_conf: {gamma: 0.6}
num_iters_per_epoch: 100
max_epoch: 3
keep_nbest_models: 1
