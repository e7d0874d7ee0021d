#!/usr/bin/env bash
# One phase of the bundled model's training; README.md gives the commands for all.
exec "$(dirname "$0")/bwe.sh" --train_config conf/bwe/adaptive_16k.yaml --measure_bandwidth true "$@"
