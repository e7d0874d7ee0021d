#!/usr/bin/env bash
exec "$(dirname "$0")/bwe.sh" --train_config conf/bwe/cisbwe_16k.yaml "$@"
