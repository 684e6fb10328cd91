/** The service that sends an instance's logs, and a server's metrics, to CloudWatch. */
import { quote } from "shlex";
import { SCHEDULED } from "../../../rollout/snapshots/jobs";
import {
  ACCESS_DIR,
  HOME,
  logGroupName,
  METRIC_NAMESPACE,
  SCHEDULE_UNIT,
  type SnapshotFolder,
} from "../layout";
import { header } from "./prepare";
import { helperService, type Service, type Source } from "./service";

/** Each server sends 1 a minute while it follows a leader, and 0 while it does not. */
export const SERVING_METRIC = "Serving";

/** The seconds since the last scheduled snapshot or, before the first, since the service started. */
export const SNAPSHOT_AGE_METRIC = "SnapshotAge";

const PERIOD_SEC = 15;

/** So many lines of at most so many characters, from less than a day, fit one call. */
const [MAX_LINES, MAX_LENGTH, MAX_SPAN_MS] = [200, 1200, 80_000_000];

export interface Watched {
  tls: boolean;
  port: number;
  /** `SystemProfile.readyPath`. */
  readyPath?: string;
  snapshots?: SnapshotFolder;
}

/** The cursor moves on only after CloudWatch has taken the lines. */
function shipping(group: string, units: string[]): string {
  return `stream='"logGroupName": "${logGroupName(group)}", "logStreamName": "'$instance'"'
cursor=cursor-$instance
ship() {
  local after=() lines
  [ ! -s "$cursor" ] || after=(--after-cursor "$(<"$cursor")")
  lines=$(journalctl ${units.map((name) => `--unit ${name}`).join(" ")} --all --output json "\${after[@]}" | head -n ${MAX_LINES}) || true
  [ -n "$lines" ] || return
  for file in ${ACCESS_DIR}/*; do
    [ ! -s "$file" ] || lines=\${lines//"$(<"$file")"/[secret]}
  done
  jq -s 'map({cursor: .__CURSOR, timestamp: (.__REALTIME_TIMESTAMP[:-3] | tonumber),
    message: "\\(.SYSLOG_IDENTIFIER): \\(.MESSAGE | if type == "array" then implode else . end)"[:${MAX_LENGTH}]}) |
    .[0].timestamp as $first | map(select(.timestamp - $first < ${MAX_SPAN_MS}))' <<<"$lines" >batch.json || return
  jq "{$stream, logEvents: (map(del(.cursor)) | sort_by(.timestamp))}" batch.json >events.json || return
  [ -s "$cursor" ] || call logs create-log-stream "{$stream}" 2>/dev/null
  call logs put-log-events file://events.json >/dev/null || return
  jq -r 'last.cursor' batch.json >"$cursor"
  [ "$(jq length batch.json)" = ${MAX_LINES} ]
}
`;
}

function reporting(group: string, { tls, port, readyPath, snapshots }: Watched): string {
  const probe = readyPath
    ? `curl --fail --silent --insecure --noproxy '*' --max-time 5 ${quote(`${tls ? "https" : "http"}://127.0.0.1:${port}${readyPath}`)} >/dev/null`
    : `(: <>/dev/tcp/127.0.0.1/${port}) 2>/dev/null`;
  const listing = snapshots && quote(JSON.stringify({ Bucket: snapshots.bucket, Prefix: snapshots.prefix }));
  const age = `$(call s3api list-objects-v2 ${listing} | jq -s --argjson started "$started" '[.[].Contents[]?.Key | split("/")[-1] |
    select(endswith("${SCHEDULED}"))[:16] | strptime("%Y%m%dT%H%M%SZ") | mktime] | now - (max // $started) | floor') || age=null`;
  return `${snapshots ? "started=$(date +%s)\n" : ""}report() {
  local serving=1 age
  ${probe} || serving=0
  age=${snapshots ? age : "null"}
  call cloudwatch put-metric-data "$(jq -n --argjson serving $serving --argjson age "$age" --argjson minute "$1" '{Namespace: "${METRIC_NAMESPACE}",
    MetricData: [{${SERVING_METRIC}: $serving, ${SNAPSHOT_AGE_METRIC}: $age} | to_entries[] | select(.value != null) |
      {MetricName: .key, Value: .value, Timestamp: ($minute * 60 | todate), Dimensions: [{Name: "Cluster", Value: "${group}"}]}]}')"
}
`;
}

export function monitorService(source: Source, programs: string[], server?: Watched): Service {
  const units = [...programs.map((name) => `${name}.service`), ...(server?.snapshots ? [SCHEDULE_UNIT] : [])];
  const eachMinute = `  minute=$(($(date +%s) / 60))
  [ "$minute" = "\${reported:-}" ] || ! report "$minute" || reported=$minute
`;
  const script = `${header(source)}${shipping(source.group, units)}${server ? reporting(source.group, server) : ""}trap 'ship || true; exit 0' TERM
while :; do
${server ? eachMinute : ""}  ship || sleep ${PERIOD_SEC} || true
done
`;
  return helperService("quorum-monitor", `${HOME}/monitor`, script, programs);
}
