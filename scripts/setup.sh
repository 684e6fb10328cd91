#!/bin/sh
# Installs the dependencies and compiles the source, each only when it is out of date.
# With the argument `local`, what the `local` stack runs on is enough.
set -eu
cd "$(dirname "$0")/.."
wanted=${1:-all}
partial=node_modules/.local-only

install_locked() {
  npm ci --ignore-scripts --include=dev --no-audit --no-fund
}

# The cloud SDKs and the test tools are most of the files. npm installs part of a lock only for a shorter manifest.
install_local() {
  staging=.quorum/install
  (umask 077 && mkdir -p .quorum)
  mkdir -p $staging
  cp package-lock.json $staging
  node scripts/local-manifest.mjs >$staging/package.json
  (cd $staging && install_locked)
  touch $staging/$partial
  rm -rf node_modules
  mv $staging/node_modules .
  rm -r $staging
}

# Unpacking the programs takes as long as npm does, so both run at once. toolchain.ts then installs them from
# micromamba's cache, and reports any failure.
fetch_programs() {
  packages=
  for package in pulumi-core consul nomad; do
    command -v "${package%-core}" || packages="$packages $package"
  done
  [ -z "$packages" ] || micromamba create --download-only --yes --override-channels --channel conda-forge \
    --prefix "$PWD/.quorum/download" $packages
}

stale() {
  [ ! -f node_modules/.package-lock.json ] || [ -n "$(find package-lock.json -newer node_modules/.package-lock.json)" ]
}

if [ "$wanted" = local ] && { [ ! -d node_modules ] || [ -f $partial ]; }; then
  if stale; then
    fetch_programs >/dev/null 2>&1 &
    install_local
  fi
elif [ -f $partial ] || stale; then
  rm -f dist/.built
  install_locked
fi

changed() {
  find . \( -name node_modules -o -name dist -o -name test -o -name '.?*' \) -prune -o \
    \( -name '*.ts' -o -name '*.m[jt]s' -o -name tsconfig.json -o -name package-lock.json \) -newer dist/.built -print
}
if [ ! -f dist/.built ] || [ -n "$(changed)" ]; then
  # Without type checking, which `npm run typecheck` does, the cloud SDKs' large typings are never read.
  node_modules/.bin/tsc --noCheck --noResolve --declaration false
  [ -f $partial ] || (npm run --silent bundle && npm run --silent bundle:clients) >/dev/null
  touch dist/.built
fi
wait
