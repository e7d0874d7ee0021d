#!/usr/bin/env bash
# Trains a small vocoder from nothing or, with --init_model, fine-tunes that one.
config=conf/vocoder/own_audio.yaml
for word in "$@"; do
    [[ $word != --init[_-]model* ]] || config=conf/vocoder/finetune.yaml
done
exec "$(dirname "$0")/vocoder.sh" --train_config "$config" "$@"
