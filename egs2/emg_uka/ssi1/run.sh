#!/usr/bin/env bash
exec "$(dirname "$0")/ssi.sh" \
    --train_config conf/ssi/emg_uka.yaml \
    --vocoder hiftnet_small \
    --corpus_language_model gpt2 \
    "$@"
