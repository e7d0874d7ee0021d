#!/usr/bin/env bash
# Offline, so with Griffin-Lim and without error rates.
exec "$(dirname "$0")/ssi.sh" \
    --train_config conf/ssi/mini.yaml \
    --vocoder griffin_lim \
    --metrics "mel_l1 ssim phone_accuracy" \
    --data_note "The corpus is simulated: these scores say nothing about real EMG or video." \
    "$@"
