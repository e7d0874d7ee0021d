#!/usr/bin/env bash
# Trains a small model from nothing or, with --init_model bundled, fine-tunes that one.
config=conf/bwe/mini.yaml
for word in "$@"; do
    [[ $word != --init[_-]model* ]] || config=conf/bwe/finetune.yaml
done
exec "$(dirname "$0")/bwe.sh" --train_config "$config" --measure_bandwidth true "$@"
