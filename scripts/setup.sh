#!/bin/sh
# Installs the dependencies and compiles the source, each only when it is out of date.
set -eu
cd "$(dirname "$0")/.."

if [ ! -f node_modules/.package-lock.json ] || [ -n "$(find package-lock.json -newer node_modules/.package-lock.json)" ]; then
  npm ci --ignore-scripts --include=dev --no-audit --no-fund
fi

changed() {
  find . \( -name node_modules -o -name dist -o -name test -o -name '.?*' \) -prune -o \
    \( -name '*.ts' -o -name '*.mjs' -o -name tsconfig.json -o -name package-lock.json \) -newer dist/.built -print
}
if [ ! -f dist/.built ] || [ -n "$(changed)" ]; then
  # Without type checking, which `npm run typecheck` does, the cloud SDKs' large typings are never read.
  node_modules/.bin/tsc --noCheck --noResolve --declaration false
  npm run --silent bundle >/dev/null
  touch dist/.built
fi
