#!/usr/bin/env bash
exec python "$MAIN_ROOT/local/own_audio.py" "$@"
