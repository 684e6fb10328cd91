#!/bin/bash
# The AWS suite. Arguments go to vitest. QUORUM_SUITE=core runs its core.
exec bash "$(dirname "$0")/sandbox.sh" vitest run --project aws "$@"
