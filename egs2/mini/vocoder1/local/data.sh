#!/usr/bin/env bash
exec python "$MAIN_ROOT/local/mini.py" "$(dirname "$0")/../../bwe1/speech" "$@"
