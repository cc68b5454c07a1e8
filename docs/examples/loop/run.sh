#!/bin/sh
# Five iterations on a scratch repository, with a scripted agent. Arguments go to `onrecord loop run`.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
export ONRECORD_HOME="$work/home"

python3 "$here/make_data.py" "$work/data"
cp "$here/agent.py" "$work"
git init --quiet "$work/desk"
cd "$work/desk"
cp "$here/rules.txt" .
onrecord loop init --agent "python3 ../agent.py" --pool ../data/pool.jsonl --gold ../data/gold.jsonl >&2
cat >>loop.toml <<'END'
[[frozen]]
file = "rules.txt"
begin = "Region rules:"
end = "End of region rules."
END
git add .
git -c user.name=Example -c user.email=example@example.invalid commit --quiet --message "Add the classifier"

onrecord loop run loop.toml "$@"
