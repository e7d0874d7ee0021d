#!/usr/bin/env bash
# Makes a new recipe: egs2/TEMPLATE/ssi1/setup.sh egs2/CORPUS/ssi1
exec "$(dirname "$0")/../new_recipe.sh" ssi "$@"
