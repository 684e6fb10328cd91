/** The service of a client agent, on a worker or beside a server. */
import { type Agent, customaryPorts } from "../../../model/agent";
import { PLACEMENT_FILE } from "../../../model/files";
import { ACCESS_DIR, AGENTS_DIR, dataDir, HOME, SETUP_FILE, STATE } from "../layout";
import { AWAIT_VOLUME } from "./data-volume";
import { NOTICE_SEC } from "./notice";
import {
  INSTALL_PROGRAM,
  ownData,
  preamble,
  PREPARED,
  resolveJoins,
  RUN_SETUP,
  unpack,
  writePlacement,
} from "./prepare";
import { type Service, type Source, unit } from "./service";

export interface AgentBoot {
  /** All client agents of the instance, in the order in which they start. */
  agents: Agent[];
  /** Their node name, with `@MEMBER@` for the member's ID. */
  name: string;
  /** Whether a server sets the instance up. Otherwise the first agent does. */
  besideServer: boolean;
  spot?: boolean;
  jobsUseRole?: boolean;
}

/**
 * Instance metadata hands out the role, which reads the worker's keys. The hop limit keeps bridged containers from it,
 * and this rule every user but root. As the kernel's own, it is one that systemd-networkd leaves alone.
 */
const CLOSE_METADATA = `host=\${metadata#*//}
[ -n "$(ip rule list priority 90)" ] || ip rule add priority 90 to "\${host%%[:/]*}" uidrange 1-4294967294 prohibit protocol kernel
`;

/** Where the instance's own programs call this agent. */
export function agentAddress({ tlsName, ports }: Agent): string {
  return `${tlsName ? "https" : "http"}://127.0.0.1:${ports.find(({ name }) => name === "api")?.number}`;
}

/** By then `setupScript` has run too. After a reboot, nothing waits for the servers of another cluster. */
function awaitAgent(first: Agent): string {
  return `for ((tries = 1; ; tries++)); do
  [ ! -f "$prepared" ] || break
  ! curl --fail --silent --noproxy '*' --max-time 5 --cacert ${AGENTS_DIR}/${first.program}/ca.pem \\
    '${agentAddress(first)}${first.joinedPath}' >/dev/null || break
  ((tries < 400)) || fail "${first.program} has not joined its servers"
  sleep 2
done
`;
}

export function agentService(
  agent: Agent,
  { agents, name, besideServer, spot, jobsUseRole }: AgentBoot,
  source: Source,
): Service {
  const { program, env } = agent;
  const [first = agent] = agents;
  const folder = `${AGENTS_DIR}/${program}`;
  const confined = agent.workloadPorts === undefined;
  const owner = confined ? program : "root";
  const leading = agent === first && !besideServer;
  const placement = agent.place({
    name,
    bindAddress: "0.0.0.0",
    apiAddress: "127.0.0.1",
    advertiseAddress: "@ADDRESS@",
    ports: customaryPorts(agents),
    dataDir: dataDir(program, "@MEMBER@", source.onVolume),
    noticeSec: spot ? NOTICE_SEC : undefined,
    secretsDir: `${HOME}/${folder}`,
  });
  const folders = leading ? `${folder} ${ACCESS_DIR}` : folder;
  const own = `startswith("${folder}/")${leading ? ` or (startswith("${AGENTS_DIR}/") | not)` : ""}`;
  const script = `${preamble(program, source, placement, false)}${source.onVolume ? AWAIT_VOLUME : ""}data="${dataDir(program, "$member", source.onVolume)}"
${confined || jobsUseRole ? "" : CLOSE_METADATA}
# A job's chroot has a copy of /etc, and the job may run as an agent's user.
install -d -m 755 ${STATE}/${AGENTS_DIR}
ln -sT ${STATE}/${AGENTS_DIR} ${AGENTS_DIR} 2>/dev/null || [ -d ${AGENTS_DIR} ]
# A new role or parameter takes a moment to show, so a first start waits for it.
for ((tries = 1; ; tries++)); do
  if fetch; then
    rm -rf ${folders}${leading ? ` ${SETUP_FILE}` : ""}
    mkdir ${folders}
    ${unpack(own)}
    break
  fi
  [ ! -f "$prepared" ] || break
  ((tries < 20)) || fail "cannot read $config and $secrets"
  sleep 3
done

${leading ? RUN_SETUP : ""}${INSTALL_PROGRAM}${agent === first ? "" : awaitAgent(first)}install -d -m 755 -o root -g root "\${data%/*}"
${confined ? ownData(owner, 750) : 'install -d -m 755 "$data"\n'}${writePlacement(`${folder}/${PLACEMENT_FILE}`)}${resolveJoins([folder], '[ -f "$prepared" ] || fail "cannot find the servers of ${BASH_REMATCH[2]}"; break')}chgrp -R ${owner} ${folder}
${PREPARED}`;
  const prepare = `${HOME}/prepare-${program}`;
  const command = [`/usr/local/bin/${program}`, ...agent.args([`${HOME}/${folder}`])];
  const after = agent === first ? undefined : first.program;
  return {
    name: program,
    user: confined,
    script: [prepare, script],
    unit: unit({ name: program, role: "client", env, prepare, command, confined, after }),
  };
}
