# shellcheck shell=bash
# Sets MAIN_ROOT, and puts Python on the PATH: that of an active environment if it has
# this package, and otherwise the project's own.
MAIN_ROOT=$(CDPATH='' cd "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/../.." && pwd)
export MAIN_ROOT

if ! python -I -c 'import espnet_cisbwe' 2>/dev/null; then
    PATH=$("$MAIN_ROOT/tools/run" printenv PATH || echo "$PATH")
    python -I -c 'import espnet_cisbwe' 2>/dev/null || return 1
fi
export PATH=$MAIN_ROOT/tools:$PATH PYTHONUTF8=1

# Training frees and allocates the same large tensors at every step: have glibc keep them.
export MALLOC_MMAP_THRESHOLD_=${MALLOC_MMAP_THRESHOLD_:-1000000000}
export MALLOC_TRIM_THRESHOLD_=${MALLOC_TRIM_THRESHOLD_:-2000000000}
