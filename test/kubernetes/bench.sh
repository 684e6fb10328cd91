#!/usr/bin/env bash
# Compares a resize and a config change with a StatefulSet shaped like the Consul Helm chart.
set -euo pipefail
exec bash "$(dirname "$0")/lab/within.sh" vitest run --config test/kubernetes/bench/vitest.config.mts "$@"
