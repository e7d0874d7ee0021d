#!/usr/bin/env bash
# Runs the stages of a recipe in order: stages.sh TASK RECIPE_DIR [options of run.sh]
# What each stage does is in espnet_cisbwe/recipe.
set -euo pipefail
task=$1
recipe_dir=$2
shift 2
options=(--recipe_dir "$recipe_dir" "$@")

# shellcheck source=egs2/TEMPLATE/path.sh
. "$recipe_dir/path.sh"
# shellcheck source=egs2/TEMPLATE/cmd.sh
. "$recipe_dir/cmd.sh"
# shellcheck source=egs2/TEMPLATE/db.sh
. "$recipe_dir/db.sh"

stage_py=(python -m espnet_cisbwe.bin.stage "$task")
for word in "$@"; do
    if [[ $word == -h || $word == --help ]]; then
        exec "${stage_py[@]}" plan --help
    fi
done

# Python checks the options, and answers with assignments to these three variables.
declare datadir
declare -a stages local_data_opts
assignments=$("${stage_py[@]}" plan "${options[@]}")
eval "$assignments"

for stage in ${stages[@]+"${stages[@]}"}; do
    case $stage in
    prepare)
        echo "$(date +%T) Stage 1: prepare data"
        # Before version 4.4, bash takes an empty array for an unset variable.
        "$recipe_dir/local/data.sh" "$datadir" ${local_data_opts[@]+"${local_data_opts[@]}"}
        ;;
    train | finetune) "${stage_py[@]}" run "$stage" "$cuda_cmd" "${options[@]}" ;;
    infer | score) "${stage_py[@]}" run "$stage" "$decode_cmd" "${options[@]}" ;;
    *) "${stage_py[@]}" run "$stage" "$train_cmd" "${options[@]}" ;;
    esac
done
echo "$(date +%T) Finished in $SECONDS s"
