# shellcheck shell=bash
# Where the corpora are. Write a path after `:-`, or set the variable in the environment.
export VCTK=${VCTK:-}
export MLS=${MLS:-}
export OWN_AUDIO=${OWN_AUDIO:-}
export NOISE=${NOISE:-} # Noise recordings, for configs that mix them in.
export ROOM=${ROOM:-}   # Impulse responses, for configs with reverberation.
export RESSINT=${RESSINT:-}
export GADDY=${GADDY:-}
export EMG_UKA=${EMG_UKA:-}
export GRID=${GRID:-}
