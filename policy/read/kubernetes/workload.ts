/** Reads a Kubernetes workload, with the Services and disruption budgets around it. */
import { posix } from "node:path";
import { dig, entries, type Fact, isUnknown, items, property, scalar, UNKNOWN } from "../../model/fact";
import { type Inventory, namespaceOf } from "../../model/inventory";
import { CLUSTER_PORTS } from "../../model/ports";
import { kubernetesKind, type Resource } from "../../model/resource";
import { joinAddresses } from "../../model/roles";
import type { Agent, Budget, Group, Subject } from "../../model/subjects";
import { addJoin, joinsByHand } from "../agent";
import { readContainer } from "./container";
import { isWithin, VOLATILE } from "../machine";
import type { Pod } from "./pod";
import { placement } from "./scheduling";
import { mountPath, volumeOf } from "./volumes";

const NEEDS_LEADER =
  /status\/leader|agent\/health|autopilot\/health|operator raft|wait_for_status|_cluster\/health(?![^\s"']*local=true)/;

export async function readWorkload(resource: Resource, inventory: Inventory): Promise<Subject[]> {
  const path = kubernetesKind(resource) === "Pod" ? "spec" : "spec.template.spec";
  const pod: Pod = { resource, inventory, spec: dig(resource.props, path) };
  const subjects: Subject[] = [];
  for (const container of items(dig(pod.spec, "containers"))) {
    for (const found of await readContainer(pod, container)) {
      // Unless something says otherwise, what runs on every node is a client.
      if (
        found.kind === "consul" &&
        kubernetesKind(resource) === "DaemonSet" &&
        !found.settings.find("server")
      ) {
        found.settings.set("server", { owner: resource, name: "server", value: false, absent: true });
      }
      if (
        (found.kind === "consul" || found.kind === "nomad") &&
        joinsByHand(found.kind, [JSON.stringify(pod.spec)])
      )
        addJoin(found.settings, resource);
      subjects.push(found.kind === "gap" ? found : { ...found, group: groupOf(pod, path, container, found) });
    }
  }
  if (isUnknown(dig(pod.spec, "containers")) && /consul|nomad|search/i.test(resource.name)) {
    subjects.push({ kind: "gap", resource, cause: `${path}.containers is not known yet` });
  }
  const consul = subjects.find((subject): subject is Agent => subject.kind === "consul");
  const isolated = !consul && !dig(pod.spec, "hostNetwork") && !subjects.some(({ kind }) => kind === "gap");
  return subjects.map((subject) => (subject.kind === "nomad" ? { ...subject, consul, isolated } : subject));
}

function groupOf(pod: Pod, path: string, container: unknown, agent: Agent): Group {
  const { resource, inventory } = pod;
  const kind = kubernetesKind(resource);
  const labels = dig(resource.props, kind === "Pod" ? "metadata.labels" : "spec.template.metadata.labels");
  const budgets = inventory.selecting(resource, "PodDisruptionBudget", labels).flatMap(budgetOf);
  const name = scalar(dig(resource.props, "metadata.name"));
  const size = property(resource, "spec.replicas", 1);
  return {
    size:
      kind === "DaemonSet"
        ? { ...size, value: UNKNOWN, cause: "a DaemonSet's size depends on its nodes" }
        : size,
    scope: `${resource.file}/${namespaceOf(resource)}`,
    templated: kind !== "Pod",
    shared: sharesPeers(resource, name, labels, agent),
    podPrefix:
      kind === "StatefulSet" && name && !isUnknown(name) && !dig(resource.props, "spec.ordinals")
        ? `${name}-`
        : undefined,
    ephemeral: (directory) =>
      ephemeralVolume(
        pod,
        container,
        posix.resolve(scalar(dig(container, "workingDir")) || `/usr/share/${agent.product}`, directory),
      ),
    ...placement(property(resource, `${path}.nodeSelector`), property(resource, `${path}.affinity`)),
    budgets: inventory.complete || budgets.length > 0 ? budgets : undefined,
    rolling: rolling(resource),
    ...formation(pod, container, agent),
    loadBalancers: inventory.selecting(resource, "Service", labels).flatMap(publicLoadBalancer),
  };
}

/** Two workloads behind one Service differ in a label, so pods with a single label have their Service to themselves. */
function sharesPeers(resource: Resource, name: string, labels: unknown, agent: Agent): boolean {
  const service = scalar(dig(resource.props, "spec.serviceName")) || name;
  return joinAddresses(agent).some((address) => {
    const [host = ""] = address.trim().split(/[.:]/);
    return host.replace(/-\d+$/, "-") !== `${name}-` && (host !== service || entries(labels).length > 1);
  });
}

function budgetOf(budget: Resource): Budget[] {
  return (["maxUnavailable", "minAvailable"] as const)
    .map((limit) => ({ limit, fact: property(budget, `spec.${limit}`) }))
    .filter(({ fact }) => !fact.absent);
}

function ephemeralVolume(pod: Pod, container: unknown, directory: string): Fact | undefined {
  const owner = pod.resource;
  const mounts = items(dig(container, "volumeMounts"));
  if (mounts.some((mount) => isUnknown(dig(mount, "mountPath"))))
    return { owner, name: "volumeMounts", value: UNKNOWN };
  const [mount] = mounts
    .filter((each) => isWithin(directory, mountPath(each)))
    .sort((a, b) => mountPath(b).length - mountPath(a).length);
  if (!mount) {
    // A volume further down, such as one for `raft`, may hold all that matters.
    if (mounts.some((each) => /^\/(raft|server|nodes)$/.test(mountPath(each).slice(directory.length))))
      return undefined;
    return { owner, name: "volumeMounts", value: "has no volume for the data directory" };
  }
  const claims = items(dig(owner.props, "spec.volumeClaimTemplates"));
  if (claims.some((claim) => dig(claim, "metadata.name") === dig(mount, "name"))) return undefined;
  const volume = volumeOf(pod, mount);
  const name = `volume ${scalar(dig(mount, "name"))}`;
  if (isUnknown(volume)) return { owner, name, value: UNKNOWN };
  if (VOLATILE.test(scalar(dig(volume, "hostPath.path"))))
    return { owner, name, value: "puts the data directory on the node's temporary storage" };
  // A volume that names no source is an emptyDir.
  const [type = "emptyDir"] = entries(volume)
    .map(([key]) => key)
    .filter((key) => key !== "name");
  return volume && /^(emptyDir|ephemeral)$/.test(type)
    ? { owner, name, value: `is an ${type} volume that holds the data directory` }
    : undefined;
}

function rolling(resource: Resource): Fact | undefined {
  const kind = kubernetesKind(resource);
  const type = property(
    resource,
    kind === "Deployment" ? "spec.strategy.type" : "spec.updateStrategy.type",
    "RollingUpdate",
  );
  const held = dig(resource.props, "spec.updateStrategy.rollingUpdate.partition");
  return kind === "Pod" || kind === "ReplicaSet" || type.value === "OnDelete" || Number(held) > 0
    ? undefined
    : type;
}

function formation(
  pod: Pod,
  container: unknown,
  agent: Agent,
): Pick<Group, "waitsForReady" | "readyNeedsLeader" | "notHeadless"> {
  const { resource, inventory } = pod;
  const waitsForReady: Group["waitsForReady"] = [];
  const order = property(resource, "spec.podManagementPolicy", "OrderedReady");
  if (kubernetesKind(resource) === "StatefulSet" && order.value !== "Parallel") {
    waitsForReady.push({
      fact: order,
      effect: "no pod starts until the one before it is ready",
      fix: "Parallel",
    });
  }
  let notHeadless: Fact | undefined;
  const hosts = joinAddresses(agent).map((address) => address.trim().replace(/:\d+$/, "").split("."));
  for (const name of new Set(hosts.flatMap((labels) => labels.slice(0, 2)))) {
    const service = isUnknown(name) ? undefined : inventory.named(resource, "Service", name);
    if (!service || dig(service.props, "spec.selector") === undefined) continue;
    const publish = property(service, "spec.publishNotReadyAddresses", false);
    if (String(publish.value) !== "true") {
      waitsForReady.push({
        fact: publish,
        effect: "the pods cannot find each other until they are ready",
        fix: "true",
      });
    }
    const clusterIp = property(service, "spec.clusterIP");
    const byPod =
      name === dig(resource.props, "spec.serviceName") &&
      hosts.some(([first, second]) => second === name && /-\d+$/.test(first ?? ""));
    if (byPod && clusterIp.value !== "None") notHeadless = clusterIp;
  }
  const probe = JSON.stringify([dig(container, "readinessProbe"), dig(container, "startupProbe")]);
  const needs = NEEDS_LEADER.test(probe.replaceAll('","', " "));
  const unseen = !needs && (probe.includes(UNKNOWN) || /\.sh\b/.test(probe));
  const cause = "what the readiness probe asks is not shown";
  return {
    waitsForReady,
    notHeadless,
    readyNeedsLeader: { owner: resource, name: "readinessProbe", value: unseen ? UNKNOWN : needs, cause },
  };
}

/** Whether Service annotations, as an object or as text, ask for a private load balancer. */
export function isInternal(annotations: unknown): boolean {
  return isUnknown(annotations) || /internal|source-ranges/i.test(JSON.stringify(annotations ?? ""));
}

function publicLoadBalancer(service: Resource): Fact[] {
  const type = property(service, "spec.type");
  const ranges = items(dig(service.props, "spec.loadBalancerSourceRanges"));
  const restricted =
    isInternal(dig(service.props, "metadata.annotations")) ||
    (ranges.length > 0 && !ranges.some((range) => scalar(range).endsWith("/0")));
  const exposes = items(dig(service.props, "spec.ports")).some((port) =>
    ["port", "targetPort"].some((key) => CLUSTER_PORTS.has(Number(dig(port, key)))),
  );
  return type.value === "LoadBalancer" && exposes && !restricted ? [type] : [];
}
