#!/usr/bin/env bash
# Compares resizes, a config change and node drains with a StatefulSet shaped like the Consul Helm chart.
set -euo pipefail
exec bash "$(dirname "$0")/lab/within.sh" vitest run --config test/kubernetes/bench/vitest.config.mts "$@"
