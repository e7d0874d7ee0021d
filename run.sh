#!/usr/bin/env bash
# Runs a recipe of egs2/: ./run.sh [--recipe mini/bwe1] [that recipe's options]
# With --table FILE, it runs all the experiments of one of conf/tables/, and writes the table.
set -euo pipefail
recipes=$(CDPATH='' cd "$(dirname "$0")" && pwd)/egs2

for word in "$@"; do
    if [[ $word == --table || $word == --table=* ]]; then
        # shellcheck source=egs2/TEMPLATE/path.sh
        . "$recipes/TEMPLATE/path.sh"
        exec python -m espnet_cisbwe.bin.table --recipes "$recipes" "$@"
    fi
done

recipe=mini/bwe1
options=()
while (($#)); do
    case $1 in
    --recipe) recipe=${2:-} && shift $(($# > 1)) ;;
    --recipe=*) recipe=${1#*=} ;;
    *) options+=("$1") ;;
    esac
    shift
done

script=$recipes/${recipe#egs2/}/run.sh
if [[ ! -f $script ]]; then
    known=$(cd "$recipes" && for found in */*/run.sh; do printf ' %s' "${found%/run.sh}"; done)
    echo "error: there is no recipe '$recipe'; pass --recipe with one of:$known" >&2
    exit 1
fi
exec "$script" ${options[@]+"${options[@]}"}
