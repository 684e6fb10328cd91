#!/usr/bin/env bash
# Runs the suite on a real Kubernetes of three nodes. With QUORUM_SUITE=core, only its core. Arguments go to vitest.
set -euo pipefail
exec bash "$(dirname "$0")/lab/within.sh" vitest run --project "kubernetes*" "$@"
