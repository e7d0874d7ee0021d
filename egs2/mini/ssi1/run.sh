#!/usr/bin/env bash
# Offline, so with Griffin-Lim, and without NISQA or a speech recogniser.
exec "$(dirname "$0")/ssi.sh" \
    --train_config conf/ssi/mini.yaml \
    --vocoder griffin_lim \
    --metrics "mel_l1 ssim phone_accuracy wer cer" \
    --recogniser none \
    --data_note "The corpus is simulated: these scores say nothing about real EMG or video." \
    "$@"
