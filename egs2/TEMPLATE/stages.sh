#!/usr/bin/env bash
# The eight stages of every recipe. Their logic is in espnet_cisbwe/recipe.
set -euo pipefail
task=$1 recipe_dir=$2
shift 2
options=(--task "$task" --recipe_dir "$recipe_dir" "$@")

# shellcheck source=egs2/TEMPLATE/path.sh
. "$recipe_dir/path.sh"
# shellcheck source=egs2/TEMPLATE/cmd.sh
. "$recipe_dir/cmd.sh"
# shellcheck source=egs2/TEMPLATE/db.sh
. "$recipe_dir/db.sh"

stage_py=(python -m espnet_cisbwe.bin.stage)
for word in "$@"; do
    [[ $word != -h && $word != --help ]] || exec "${stage_py[@]}" plan --help
done

# Python parses the options, and answers with assignments to these.
declare stage stop_stage ngpu num_nodes datadir inference_gpus jobs title folder
declare -a local_data_opts
ask() {
    local assignments
    assignments=$("${stage_py[@]}" "$1" "${options[@]}")
    eval "$assignments"
}

announce() { echo "$(date +%T) Stage $1: $2"; }

# launch CMD GPUS [JOB=1:N] LOG COMMAND...
launch() {
    local runner
    read -ra runner <<<"$1"
    "${runner[@]}" --gpu "$2" "${@:3}"
}

# run_stage NUMBER CMD GPUS
run_stage() {
    ask "begin:$1"
    announce "$1" "$title"
    if ((jobs)); then
        launch "$2" "$3" "JOB=1:$jobs" "$folder/log/stage$1.JOB.log" \
            "${stage_py[@]}" "job:$1:$jobs:JOB" "${options[@]}"
    fi
    "${stage_py[@]}" "finish:$1:$jobs" "${options[@]}"
}

train() {
    ask begin:5
    announce 5 "$title (log: $folder/train.log)"
    local trainer=(python -m "espnet_cisbwe.bin.${task}_train" "@$folder/train.args")
    if ((num_nodes > 1)); then
        python -m espnet2.bin.launch --cmd "$cuda_cmd" --log "$folder/train.log" \
            --ngpu "$ngpu" --num_nodes "$num_nodes" --init_file_prefix "$folder/.dist_init_" \
            -- "${trainer[@]}"
    else
        launch "$cuda_cmd" "$ngpu" "$folder/train.log" \
            "${trainer[@]}" --ngpu "$ngpu" --multiprocessing_distributed true
    fi
}

ask plan
for ((number = stage; number <= stop_stage && number <= 8; number++)); do
    case $number in
    1)
        announce 1 "prepare data"
        "$recipe_dir/local/data.sh" "$datadir" ${local_data_opts[@]+"${local_data_opts[@]}"}
        ;;
    2 | 3 | 4 | 8) run_stage "$number" "$train_cmd" 0 ;;
    5) train ;;
    6 | 7) run_stage "$number" "$decode_cmd" "$inference_gpus" ;;
    esac
done
echo "$(date +%T) Finished in $SECONDS s"
