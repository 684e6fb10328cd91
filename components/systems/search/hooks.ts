/** What a search node does when its platform starts it. It needs `curl`, which the makers' images have. */
import { HOOK_FILES, SECRET_FILES } from "../../model/files";
import { USERNAME } from "./security";
import type { Product } from "./versions";

const HEALTH = "/_cluster/health?wait_for_no_initializing_shards=true&wait_for_events=languid&timeout=2s";

/** OpenSearch knows no password until its index of users is back, but it knows the super admin's certificate. */
function credentials(product: Product): string {
  const proof =
    product === "opensearch"
      ? `cert = "$here/${HOOK_FILES.clientCertificate}"\nkey = "$here/${HOOK_FILES.clientKey}"`
      : `user = "${USERNAME}:$(cat "$here/${HOOK_FILES.token}")"`;
  return `cacert = "$here/${SECRET_FILES.ca}"\n${proof}`;
}

/** A node has started once it knows a master, and no shard is being recovered or looked for. */
export function searchHooks(product: Product, tls: boolean): { started: string; stopping: string } {
  const started = `port=$2 here=\${0%/*}
reply=$(curl --silent --max-time 4 --noproxy '*' --config - "${tls ? "https" : "http"}://localhost:$port${HEALTH}" <<END
${tls ? credentials(product) : ""}
END
)
# Only a closed port or a silent node is a reason to wait. Any other failure says nothing about the shards.
case $? in 7 | 28) exit 1 ;; esac
case $reply in *'"timed_out":true'* | *_not_discovered* | *'"number_of_in_flight_fetch":'[1-9]*) exit 1 ;; esac
`;
  return { started, stopping: "" };
}
