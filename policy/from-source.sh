#!/bin/sh
# Runs `pulumi-quorum` from a checkout, as the GitHub Action and the pre-commit hook have one. The first run builds it.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
if [ ! -f "$root/dist/policy/command.bundle.js" ]; then
  (
    cd "$root"
    npm ci --ignore-scripts --include=dev --no-audit --no-fund
    node_modules/.bin/tsc --noCheck --noResolve --declaration false
    npm run --silent bundle
  ) >&2
fi
exec node "$root/dist/policy/cli.js" "$@"
