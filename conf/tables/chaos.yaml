# Do the chaos critics help? Eighteen trainings of a size that a CPU can do.
title: Do the chaos critics help?
recipe: bundled/bwe1
# Choosing a checkpoint by its validation LSD would favour those that the critics had not moved.
options: {inference_model: latest.pth, metrics: lsd level nisqa pesq}
seeds: [1, 2, 3]
models:
  no_critics: {train_config: conf/bwe/ablation/no_critics.yaml}
  chaos: {train_config: conf/bwe/ablation/chaos.yaml}
  spectral: {train_config: conf/bwe/ablation/spectral.yaml}
  spectral_chaos: {train_config: conf/bwe/ablation/spectral_chaos.yaml, against: spectral}
  spectral_weak_chaos: {train_config: conf/bwe/ablation/spectral_weak_chaos.yaml, against: spectral}
  spectral_mpd: {train_config: conf/bwe/ablation/spectral_mpd.yaml, against: spectral}
settings:
  compact:
    conditions:
      4k: {input_fs: 4000}
      8k: {input_fs: 8000}
