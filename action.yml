name: pulumi-quorum check
description: Checks a repository's Consul, Nomad, Elasticsearch and OpenSearch settings, and annotates each finding's line.
branding: { icon: shield, color: purple }
inputs:
  paths:
    description: The files and directories to check, one on each line.
    default: "."
  strict:
    description: Also fail on a file that was judged only in part, or left unread.
    default: "false"
  config:
    description: The file of levels and suppressions. By default, the nearest .pulumi-quorum.json.
  baseline:
    description: The file of known findings. By default, the nearest .pulumi-quorum-baseline.json.
  agent-version:
    description: The release to assume where a file names none, such as 1.21.4+ent.
  sarif-file:
    description: Where to write the findings as SARIF too, for code scanning.
runs:
  using: composite
  steps:
    # Inputs reach the script as variables, so that none is ever read as shell code.
    - name: Check
      shell: bash
      env:
        QUORUM_PATHS: ${{ inputs.paths }}
        QUORUM_STRICT: ${{ inputs.strict }}
        QUORUM_CONFIG: ${{ inputs.config }}
        QUORUM_BASELINE: ${{ inputs.baseline }}
        QUORUM_AGENT_VERSION: ${{ inputs.agent-version }}
        QUORUM_SARIF_FILE: ${{ inputs.sarif-file }}
      run: bash "$GITHUB_ACTION_PATH/policy/action.sh"
