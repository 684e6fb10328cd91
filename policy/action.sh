#!/usr/bin/env bash
# The step of the GitHub Action in action.yml.
set -euo pipefail
cli=$GITHUB_ACTION_PATH/policy/from-source.sh

options=(check)
case $QUORUM_STRICT in
  true | True | TRUE) options+=(--strict) ;;
  false | False | FALSE | "") ;;
  *)
    echo "::error::The input strict must be true or false."
    exit 2
    ;;
esac
[[ -z $QUORUM_CONFIG ]] || options+=("--config=$QUORUM_CONFIG")
[[ -z $QUORUM_BASELINE ]] || options+=("--baseline=$QUORUM_BASELINE")
[[ -z $QUORUM_AGENT_VERSION ]] || options+=("--agent-version=$QUORUM_AGENT_VERSION")

paths=()
while read -r path; do
  [[ -z $path ]] || paths+=("$path")
done <<<"${QUORUM_PATHS//$'\r'/}"

status=0
sh "$cli" "${options[@]}" --format github -- "${paths[@]:-.}" || status=$?
if [[ -n $QUORUM_SARIF_FILE ]]; then
  # It is written last, so that the walk does not meet it. The first run has given the errors and the status.
  sarif=$(sh "$cli" "${options[@]}" --format sarif -- "${paths[@]:-.}" 2>/dev/null) || true
  printf '%s\n' "$sarif" >"$QUORUM_SARIF_FILE"
fi
exit "$status"
