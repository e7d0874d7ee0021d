#!/usr/bin/env bash
exec "$(dirname "$0")/ssi.sh" \
    --train_config conf/ssi/grid.yaml \
    --vocoder hiftnet_small \
    --recogniser facebook/wav2vec2-base-960h \
    "$@"
