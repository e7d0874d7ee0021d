#!/usr/bin/env bash
# Offline, so without NISQA and error rates, whose models must be downloaded.
exec "$(dirname "$0")/vocoder.sh" \
    --train_config conf/vocoder/mini.yaml \
    --metrics "lsd pesq stoi" \
    --data_note "The speech is synthetic, from three Piper voices that training also heard." \
    "$@"
