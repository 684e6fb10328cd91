/** What a Nomad server does when its platform starts or stops it. */
import { supports } from "../../model/version";
import { raftHooks } from "../hashicorp/hooks";
import { NOMAD_ENV } from "./profile";
import { nomadVersions } from "./versions";

/** The cheapest call that one server makes to another that it names. */
export const KNOCK_PATH = "/v1/agent/pprof/threadcreate?debug=1&server_id=";

/** As in `transfer.ts`, the servers first call each other. The heir is the first follower that answers as one. */
const TRANSFER = `knock() { at "$1" operator api "${KNOCK_PATH}$2" | grep -q threadcreate; }
introduce() { knock "$@" || knock "$@"; }
voters follower | while read -r heir heir_id heir_host; do
  at "$heir_host" agent-info | grep -q 'state *= Follower' || continue
  voters '*' | {
    while read -r node _ host; do
      [ "$node" != "$heir" ] || continue
      introduce "$host" "$heir" &
      introduce "$heir_host" "$node" &
    done
    wait
  }
  if at 127.0.0.1 operator raft transfer-leadership -peer-id="$heir_id"; then break; fi
done`;

export function nomadHooks({
  version,
  tls,
}: {
  version: string;
  tls: boolean;
}): ReturnType<typeof raftHooks> {
  const transfer = supports(nomadVersions, version, "transfer") ? TRANSFER : undefined;
  return raftHooks({ program: "nomad", env: NOMAD_ENV, info: "agent-info", transfer }, tls);
}
