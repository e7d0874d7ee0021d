# CIS-BWE against AP-BWE at 16 kHz, clean and noisy. Add --recipe mls/bwe1 for the French table.
# The noisy settings need NOISE. Their models hear every SNR in training, and are tested at each.
title: CIS-BWE against AP-BWE at 16 kHz
recipe: vctk/bwe1
models:
  ap_bwe: {train_config: conf/bwe/ap_bwe_16k.yaml}
  cisbwe: {train_config: conf/bwe/cisbwe_16k.yaml}
settings:
  4k: {}
  8k: {train_args: --degradation_conf input_fs=8000}
  2k: {train_args: --degradation_conf input_fs=2000}
  4k_noisy:
    train_args: "--noise_snrs [-10,-5,0,5,10]"
    conditions: &each_snr
      snr_-10: {snr: -10}
      snr_-5: {snr: -5}
      snr_0: {snr: 0}
      snr_5: {snr: 5}
      snr_10: {snr: 10}
  8k_noisy:
    train_args: "--noise_snrs [-10,-5,0,5,10] --degradation_conf input_fs=8000"
    conditions: *each_snr
  2k_noisy:
    train_args: "--noise_snrs [-10,-5,0,5,10] --degradation_conf input_fs=2000"
    conditions: *each_snr
