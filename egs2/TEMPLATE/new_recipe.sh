#!/usr/bin/env bash
# Makes a recipe's folder: new_recipe.sh TASK egs2/CORPUS/TASK1
# It links the template's scripts, and writes a first run.sh and local/data.sh.
set -euo pipefail
task=$1
recipe=${2:-}
egs2=$(CDPATH='' cd "$(dirname "$0")/.." && pwd)
recipe=${recipe%/}
if [[ ! $(dirname "$(dirname "$recipe")") -ef $egs2 ]]; then
    echo "error: name the new recipe's folder, as egs2/CORPUS/${task}1" >&2
    exit 1
fi

mkdir -p "$recipe/local"
for target in ../../TEMPLATE/{path.sh,cmd.sh,db.sh,"${task}1/$task.sh"} ../../../conf; do
    [[ -e $recipe/${target##*/} ]] || ln -s "$target" "$recipe/"
done
[[ -e $recipe/run.sh ]] || cat >"$recipe/run.sh" <<EOF
#!/usr/bin/env bash
exec "\$(dirname "\$0")/$task.sh" --train_config conf/$task/mini.yaml "\$@"
EOF
[[ -e $recipe/local/data.sh ]] || cat >"$recipe/local/data.sh" <<'EOF'
#!/usr/bin/env bash
echo "error: edit $0 to write the data directories train, valid and test in $1" >&2
exit 1
EOF
chmod +x "$recipe/run.sh" "$recipe/local/data.sh"
echo "Made $recipe. Next, edit its local/data.sh."
