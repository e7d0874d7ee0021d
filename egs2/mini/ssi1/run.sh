#!/usr/bin/env bash
# Offline, so with Griffin-Lim and without a speech recogniser.
exec "$(dirname "$0")/ssi.sh" \
    --train_config conf/ssi/mini.yaml \
    --vocoder griffin_lim \
    --recogniser none \
    --data_note "The corpus is simulated: these scores say nothing about real EMG or video." \
    "$@"
