#!/usr/bin/env bash
exec python "$MAIN_ROOT/local/bundled.py" "$@"
