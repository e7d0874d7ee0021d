#!/usr/bin/env bash
exec "$(dirname "$0")/ssi.sh" --train_config conf/ssi/gaddy.yaml "$@"
