/** The service of a client agent, on a worker or beside a server. */
import { type Agent, customaryPorts } from "../../../model/agent";
import { PLACEMENT_FILE } from "../../../model/files";
import { ACCESS_DIR, AGENTS_DIR, dataDir, HOME, SETUP_FILE } from "../layout";
import { INSTALL_PROGRAM, preamble, RUN_SETUP, type Service, type Source, unit, unpack } from "./user-data";

export interface AgentBoot {
  /** All client agents of the instance, in the order in which they start. */
  agents: Agent[];
  /** Their node name, with `@INSTANCE@` for the instance's ID. */
  name: string;
  /** Whether a server sets the instance up. Otherwise the first agent does. */
  besideServer: boolean;
}

/** Where the instance's own programs call this agent. */
export function agentAddress({ tlsName, ports }: Agent): string {
  return `${tlsName ? "https" : "http"}://127.0.0.1:${ports.find(({ name }) => name === "api")?.number}`;
}

/** By then `setupScript` has run too. After a reboot, nothing waits for the servers of another cluster. */
function awaitAgent(first: Agent): string {
  return `for ((tries = 1; ; tries++)); do
  [ ! -d "$data" ] || break
  ! curl --fail --silent --noproxy '*' --max-time 5 --cacert ${AGENTS_DIR}/${first.program}/ca.pem \\
    '${agentAddress(first)}${first.joinedPath}' >/dev/null || break
  ((tries < 400)) || fail "${first.program} has not joined its servers"
  sleep 2
done
`;
}

export function agentService(
  agent: Agent,
  { agents, name, besideServer }: AgentBoot,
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
    dataDir: dataDir(program, "@INSTANCE@"),
    secretsDir: `${HOME}/${folder}`,
  });
  const folders = leading ? `${folder} ${ACCESS_DIR}` : folder;
  const own = `startswith("${folder}/")${leading ? ` or (startswith("${AGENTS_DIR}/") | not)` : ""}`;
  const script = `${preamble(program, source, placement, false)}
install -d -m 755 ${AGENTS_DIR}
# A new role or parameter takes a moment to show, so a first start waits for it.
for ((tries = 1; ; tries++)); do
  if fetch; then
    rm -rf ${folders}${leading ? ` ${SETUP_FILE}` : ""}
    mkdir ${folders}
    ${unpack(own)}
    break
  fi
  [ ! -d "$data" ] || break
  ((tries < 20)) || fail "cannot read $config and $secrets"
  sleep 3
done
placement=\${placement//@INSTANCE@/$instance}
printf '%s\\n' "\${placement//@ADDRESS@/$address}" >${folder}/${PLACEMENT_FILE}
chgrp -R ${owner} ${folder}

${leading ? RUN_SETUP : ""}${INSTALL_PROGRAM}${agent === first ? "" : awaitAgent(first)}install -d -m 755 -o root -g root "\${data%/*}"
install -d -m ${confined ? 750 : 755} -o ${owner} -g ${owner} "$data"
`;
  const prepare = `${HOME}/prepare-${program}`;
  const command = [`/usr/local/bin/${program}`, ...agent.args([`${HOME}/${folder}`])];
  const after = agent === first ? undefined : first.program;
  return {
    name: program,
    user: confined,
    prepare: [prepare, script],
    unit: unit({ name: program, role: "client", env, prepare, command, confined, after }),
  };
}
