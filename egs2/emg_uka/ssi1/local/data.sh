#!/usr/bin/env bash
exec python "$MAIN_ROOT/local/emg_uka.py" "$@"
