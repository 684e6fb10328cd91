/** Each member's own load balancer, at which agents outside Kubernetes reach it. */
import { lookup } from "node:dns/promises";
import { isIPv4 } from "node:net";
import { digest } from "../../../model/digest";
import { NotYet } from "../../../model/errors";
import { servicePorts } from "../layout";
import type { Api, Objects } from "./api";
import { eventsOf } from "./holdups";

type Service = Objects["Service"];

/** A digest of the settings with which the Service was last written. */
const SETTINGS_ANNOTATION = "pulumi-quorum/settings";

const SUFFIX = "-lb";

export function balancerName(member: string): string {
  return member + SUFFIX;
}

/** The member that a Service is for, if it is one of its two. */
export function memberOfService(service: string): string {
  return service.endsWith(SUFFIX) ? service.slice(0, -SUFFIX.length) : service;
}

/** What both of a member's Services have. Members must reach each other to become ready. */
export function memberSelection(member: string): Service["spec"] {
  const selector = { "statefulset.kubernetes.io/pod-name": member };
  return { selector, publishNotReadyAddresses: true, ipFamilies: ["IPv4"] };
}

/** Whether a member's load balancer is as the user wants it, and has the address that the member is given. */
export function isCurrent(
  { location }: Api,
  service: Service | undefined,
  address: string | undefined,
): boolean {
  if (!location.memberLoadBalancer) return true;
  const { ingress = [] } = service?.status?.loadBalancer ?? {};
  return (
    service?.metadata?.annotations?.[SETTINGS_ANNOTATION] === digest(location.memberLoadBalancer) &&
    address !== undefined &&
    ingress.some(({ ip, hostname }) => ip === address || hostname)
  );
}

/** Consul and Nomad advertise no names. Those of a cloud's network load balancer stand for fixed addresses. */
async function addressesOf({ status }: Service): Promise<string[]> {
  const lists = (status?.loadBalancer?.ingress ?? []).map(async ({ ip, hostname = "" }) => {
    if (ip) return [ip];
    const found = await lookup(hostname, { family: 4, all: true }).catch(() => []);
    return found.map(({ address }) => address);
  });
  return (await Promise.all(lists)).flat().filter(isIPv4).toSorted();
}

/** Gives its address, which stays `known` while that is one of them. Nothing if the user wants no load balancer. */
export async function provideBalancer(
  api: Api,
  member: string,
  labels: Record<string, string>,
  known: string | undefined,
): Promise<string | undefined> {
  const { memberLoadBalancer: wanted, ports, hasAgentAddress } = api.location;
  if (!wanted) return undefined;
  const name = balancerName(member);
  const service = await api.apply("Service", name, {
    metadata: { labels, annotations: { ...wanted.annotations, [SETTINGS_ANNOTATION]: digest(wanted) } },
    spec: {
      ...memberSelection(member),
      type: "LoadBalancer",
      loadBalancerSourceRanges: wanted.sourceRanges,
      // Where this is the member's only address, its peers and callers use it too.
      ports: servicePorts(ports.filter(({ audience }) => !hasAgentAddress || audience === "agents")),
    },
  });
  // A name leaves out the addresses that have no healthy target, as while the member is down.
  if (known && isCurrent(api, service, known) && service.status?.loadBalancer?.ingress?.[0]?.hostname)
    return known;
  const addresses = await addressesOf(service);
  const address = addresses.find((each) => each === known) ?? addresses[0];
  if (address) return address;
  const { type, message } = (await eventsOf(api, service.metadata?.uid)).at(-1) ?? {};
  const assigned = Boolean(service.status?.loadBalancer?.ingress?.length);
  throw new NotYet(
    `the load balancer ${name} to get an address${type === "Warning" ? ` (${message})` : ""}`,
    assigned,
  );
}

/** A member with one address for all cannot move to another: gossip would go on reaching it at the first. */
export function outsideProblems({ location }: Api, addresses: (string | undefined)[]): string[] {
  const had = addresses.some((address) => address !== undefined);
  if (location.hasAgentAddress || addresses.length === 0 || had === Boolean(location.memberLoadBalancer))
    return [];
  return [
    `memberLoadBalancer was ${had ? "removed" : "added"}, but it decides each member's address, which is fixed once ` +
      `a cluster has formed; ${had ? "put it back" : "remove it"}, or create a new cluster`,
  ];
}
