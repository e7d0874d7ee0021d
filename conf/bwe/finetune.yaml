# Adapts the bundled model to your own audio: --recipe own_audio/bwe1 --init_model bundled
base: compact_48k_critics.yaml
eval_degradation: fixed_rate
eval_degradation_conf: {input_fs: 8000}
model_conf: {bfloat16: false}
num_iters_per_epoch: 100
