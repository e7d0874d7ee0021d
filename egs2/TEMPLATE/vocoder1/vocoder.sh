#!/usr/bin/env bash
# Runs the stages for the recipe that links to this file.
recipe_dir=$(CDPATH='' cd "$(dirname "$0")" && pwd)
exec "$recipe_dir/../../TEMPLATE/stages.sh" vocoder "$recipe_dir" "$@"
