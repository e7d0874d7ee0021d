#!/usr/bin/env bash
# Offline, so without NISQA or a speech recogniser.
exec "$(dirname "$0")/ssi.sh" \
    --train_config conf/ssi/mini.yaml \
    --vocoder hiftnet_small \
    --metrics "mel_l1 ssim phone_accuracy wer cer" \
    --recogniser none \
    --data_note "The corpus is simulated: these scores say nothing about real EMG or video." \
    "$@"
