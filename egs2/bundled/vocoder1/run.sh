#!/usr/bin/env bash
# The small HiFTNet, on the speakers of the bundled bandwidth extension model.
exec "$(dirname "$0")/vocoder.sh" \
    --train_config conf/vocoder/hiftnet_small.yaml \
    --metrics "lsd pesq stoi nisqa visqol" \
    "$@"
