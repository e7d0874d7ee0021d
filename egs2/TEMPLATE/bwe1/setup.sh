#!/usr/bin/env bash
# Makes a new recipe: egs2/TEMPLATE/bwe1/setup.sh egs2/CORPUS/bwe1
exec "$(dirname "$0")/../new_recipe.sh" bwe "$@"
