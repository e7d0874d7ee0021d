#!/usr/bin/env bash
# Offline, so without NISQA and error rates, whose models must be downloaded.
exec "$(dirname "$0")/bwe.sh" \
    --train_config conf/bwe/mini.yaml \
    --metrics "lsd pesq stoi si_sdr si_snr" \
    --data_note "The speech is synthetic, from three Piper voices that training also heard." \
    "$@"
