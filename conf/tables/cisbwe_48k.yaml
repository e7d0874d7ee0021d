# CIS-BWE against AP-BWE at 48 kHz, which MLS does not reach.
base: cisbwe_16k.yaml
title: CIS-BWE against AP-BWE at 48 kHz
options: {train_args: --fs 48000}
settings:
  8k_to_48k: {train_args: --degradation_conf input_fs=8000}
  12k_to_48k: {train_args: --degradation_conf input_fs=12000}
  16k_to_48k: {train_args: --degradation_conf input_fs=16000}
  24k_to_48k: {train_args: --degradation_conf input_fs=24000}
