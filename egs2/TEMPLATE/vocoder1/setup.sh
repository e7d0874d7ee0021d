#!/usr/bin/env bash
# Makes a new recipe: egs2/TEMPLATE/vocoder1/setup.sh egs2/CORPUS/vocoder1
exec "$(dirname "$0")/../new_recipe.sh" vocoder "$@"
