#!/usr/bin/env bash
# One phase of the bundled model's training; README.md gives the commands for both.
exec "$(dirname "$0")/bwe.sh" --train_config conf/bwe/compact_48k.yaml --measure_bandwidth true "$@"
