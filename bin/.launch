#!/bin/sh
# Each bin/ps-* links here. It runs the checkout's command of that name, with nothing activated.
name=$(basename "$0")
root=$(dirname "$(realpath "$0")")/..
if [ ! -x "$root/.venv/bin/$name" ]; then
    echo "$name: not set up yet. Run 'make setup' in $(cd "$root" && pwd)." >&2
    exit 2
fi
exec "$root/.venv/bin/$name" "$@"
