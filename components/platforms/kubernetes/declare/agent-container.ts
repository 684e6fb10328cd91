/** The container of a client agent, in a pod of its own or beside a server. */
import type * as k8s from "@pulumi/kubernetes";
import { join as shellJoin } from "shlex";
import { type Agent, customaryPorts } from "../../../model/agent";
import { PLACEMENT_FILE } from "../../../model/files";
import { AGENT_CONFIG, servicePorts, type Trial } from "../layout";

type Container = k8s.types.input.core.v1.Container;

const CONFIG_DIR = "/quorum/agent/config";
const RUN_DIR = "/quorum/agent/run";

/** An agent keeps nothing that it cannot get again from its servers. */
export const AGENT_SCRATCH = { name: "agent-run", emptyDir: {} };

export const CONTAINER_SECURITY = {
  allowPrivilegeEscalation: false,
  readOnlyRootFilesystem: true,
  capabilities: { drop: ["ALL"] },
};

/** `override` may leave out the tag. The makers' name gets its registry, without which CRI-O refuses it. */
export function imageFor(override: string | undefined, official: string): string {
  if (override === undefined) return /^[^/]*\./.test(official) ? official : `docker.io/${official}`;
  return /[:@][^/]*$/.test(override) ? override : override + official.slice(official.lastIndexOf(":"));
}

export function agentTrials(agents: Agent[]): Trial[] {
  return agents.flatMap(({ program, version, validateArgs }) => {
    const args = validateArgs?.([CONFIG_DIR, RUN_DIR], version);
    return args ? [{ container: program, command: [program, ...args], runDir: RUN_DIR }] : [];
  });
}

export interface AgentOptions {
  /** The agent's node name, given its pod's. */
  name(pod: string): string;
  /** Whether other pods call its API. */
  shared: boolean;
  image: string | undefined;
}

export function agentContainer(agent: Agent, { name, shared, image }: AgentOptions): Container {
  const placement = agent.place({
    name: name("@NAME@"),
    bindAddress: "0.0.0.0",
    apiAddress: shared ? "0.0.0.0" : "127.0.0.1",
    advertiseAddress: "@ADDRESS@",
    ports: customaryPorts([agent]),
    dataDir: `${RUN_DIR}/data`,
    secretsDir: CONFIG_DIR,
  });
  const script = `set -eu
printf %s "$QUORUM_PLACEMENT" | sed "s/@NAME@/$QUORUM_NAME/g; s/@ADDRESS@/$QUORUM_ADDRESS/g" >${RUN_DIR}/${PLACEMENT_FILE}
exec ${shellJoin([agent.program, ...agent.args([CONFIG_DIR, RUN_DIR])])} "$@"
`;
  return {
    name: agent.program,
    image: imageFor(image, agent.image),
    command: ["/bin/sh", "-c", script, agent.program],
    env: [
      // Kubernetes would expand `$(NAME)` in a value.
      ...Object.entries(agent.env).map(([key, value]) => ({
        name: key,
        value: value.replaceAll("$", "$$$$"),
      })),
      { name: "QUORUM_NAME", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } },
      { name: "QUORUM_ADDRESS", valueFrom: { fieldRef: { fieldPath: "status.podIP" } } },
      { name: "QUORUM_PLACEMENT", value: placement },
    ],
    ports: shared
      ? servicePorts(agent.ports).map(({ port, ...rest }) => ({ ...rest, containerPort: port }))
      : [],
    resources: { requests: { cpu: "25m", memory: "64Mi" } },
    securityContext: CONTAINER_SECURITY,
    volumeMounts: [
      { name: AGENT_CONFIG, mountPath: CONFIG_DIR, readOnly: true },
      { name: AGENT_SCRATCH.name, mountPath: RUN_DIR },
    ],
  };
}
