# shellcheck shell=bash
# Sets MAIN_ROOT, and puts Python on the PATH. An active environment is used if it has this
# package and its train extra. Otherwise the project's own environment is used, and built if need be.
MAIN_ROOT=$(CDPATH='' cd "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/../.." && pwd)
export MAIN_ROOT

if ! python -I -c 'import espnet_cisbwe.tasks' 2>/dev/null; then
    PATH=$("$MAIN_ROOT/tools/run" printenv PATH || echo "$PATH")
    python -I -c 'import espnet_cisbwe.tasks' 2>/dev/null || return 1
fi
export PATH=$MAIN_ROOT/tools:$PATH PYTHONUTF8=1

# Training frees and allocates the same large tensors at every step. These make glibc keep
# that memory, instead of returning it to the system each time.
export MALLOC_MMAP_THRESHOLD_=${MALLOC_MMAP_THRESHOLD_:-1000000000}
export MALLOC_TRIM_THRESHOLD_=${MALLOC_TRIM_THRESHOLD_:-2000000000}
