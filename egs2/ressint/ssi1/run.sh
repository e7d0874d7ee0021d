#!/usr/bin/env bash
exec "$(dirname "$0")/ssi.sh" --train_config conf/ssi/emg_video.yaml --recogniser openai/whisper-large-v3 "$@"
