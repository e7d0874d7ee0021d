#!/usr/bin/env bash
set -euo pipefail
python "$MAIN_ROOT/local/simulate.py" "$1/simulated" "${@:2}"
python "$MAIN_ROOT/local/ressint.py" "$1" --table "$1/simulated"
