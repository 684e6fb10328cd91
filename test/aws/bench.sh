#!/bin/bash
# Compares a rollout with terminate-then-launch on the emulated cloud.
exec bash "$(dirname "$0")/sandbox.sh" vitest run --config test/aws/bench.config.mts "$@"
