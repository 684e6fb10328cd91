/** `HOOK_FILES` for Consul and Nomad. They need only the system's own program, `sed` and `timeout`. */
import { HOOK_FILES, SECRET_FILES } from "../../model/files";

export interface HookDialect {
  program: string;
  /** The names of the variables that the program reads. */
  env: Record<"address" | "token" | "ca" | "serverName", string>;
  /** The command that prints a server's Raft figures. */
  info: string;
  /** Shell that hands leadership over, with `at`, `$member` and `voters`. Absent where the version cannot. */
  transfer?: string;
}

/** As for a rollout: so many entries are applied within milliseconds. */
const MAX_UNAPPLIED = 250;

function preamble({ program, env }: HookDialect, tls: boolean, callSec: number): string {
  const secure = `export ${env.ca}="$here/${SECRET_FILES.ca}" ${env.serverName}=localhost`;
  return `member=$1 port=$2 here=\${0%/*}
${env.token}=$(cat "$here/${HOOK_FILES.token}")
export ${env.token}
${tls ? secure : ""}
at() (
  export ${env.address}="${tls ? "https" : "http"}://$1:$port"
  shift
  exec timeout ${callSec} ${program} "$@" </dev/null
)
# The name, ID and host of each voter in this state.
voters() {
  echo "$peers" | while read -r node id address state voter _; do
    case "$state $voter" in $1" true") echo "$node $id \${address%:*}" ;; esac
  done
}`;
}

export function raftHooks(dialect: HookDialect, tls: boolean): { started: string; stopping: string } {
  const started = `${preamble(dialect, tls, 10)}
# A missing command, or a token that is turned away, says nothing about the log.
peers=$(at 127.0.0.1 operator raft list-peers 2>&1) || case "$? $peers" in 127* | *"code: 403"*) exit 0 ;; *) exit 1 ;; esac
leader=$(voters leader)
[ -n "$leader" ] || exit 1
figure() { at "$1" ${dialect.info} | sed -n "s/^[[:space:]]*$2 *= //p"; }
committed=$(figure "\${leader##* }" commit_index)
applied=$(figure 127.0.0.1 applied_index)
[ $((\${applied:-0} + ${MAX_UNAPPLIED})) -ge "\${committed:-0}" ]
`;
  const stopping = `${preamble(dialect, tls, 4)}
peers=$(at 127.0.0.1 operator raft list-peers) || exit 0
case $(voters leader) in "$member"[.\\ ]*) ;; *) exit 0 ;; esac
${dialect.transfer}
# Calls that were held during the election are still being passed on.
sleep 1
`;
  return { started, stopping: dialect.transfer ? stopping : "" };
}
