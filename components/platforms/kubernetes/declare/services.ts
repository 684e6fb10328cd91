/** The Services that all members share. Each member's own Service belongs to the rollout. */
import * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import { refuse } from "../../../declare/refusals";
import { portNumber, servicePorts } from "../layout";
import { adjust, type ClusterScope, metadata, refuseChanges, SKIP_AWAIT } from "./scope";

export interface Services {
  nodes: Record<string, k8s.core.v1.Service>;
  /** Every name and address that callers may use. */
  hostnames: pulumi.Output<string[]>;
  address: pulumi.Output<string>;
  /** The address for pods, which needs no load balancer. */
  innerAddress: pulumi.Output<string>;
}

type Role = "headlessService" | "clientService" | "loadBalancer";

const SUFFIXES: Record<Role, string> = { headlessService: "", clientService: "-client", loadBalancer: "-lb" };

/** Waits for the address alone. Pulumi's own wait also needs a ready pod. */
const AWAIT_ADDRESS = { "pulumi.com/waitFor": "jsonpath={.status.loadBalancer.ingress[0]}" };

export function declareServices(scope: ClusterScope, opts: pulumi.CustomResourceOptions): Services {
  const { cluster, settings, ports } = scope;
  const scheme = cluster.tls ? "https" : "http";
  const api = portNumber(ports, "api");
  const headless = declareService(scope, "headlessService", opts, {
    clusterIP: "None",
    publishNotReadyAddresses: true,
    ports: servicePorts(ports),
  });
  const client = declareService(scope, "clientService", opts, {
    ports: servicePorts(ports.filter(({ audience }) => audience === "callers")),
  });
  const nodes = { headlessService: headless.service, clientService: client.service };
  const inside = pulumi
    .all([headless.name, client.name, settings.namespace])
    .apply(([set, front, namespace]) =>
      [front, set, `*.${set}`]
        .flatMap((name) => [
          name,
          `${name}.${namespace}`,
          `${name}.${namespace}.svc`,
          `${name}.${namespace}.svc.cluster.local`,
        ])
        .filter((name) => name !== `*.${set}`),
    );
  const innerAddress = pulumi.interpolate`${scheme}://${client.name}.${settings.namespace}.svc:${api}`;
  if (!settings.hasLoadBalancer) return { nodes, hostnames: inside, address: innerAddress, innerAddress };

  const wanted = settings.loadBalancer.apply(
    (given) => given ?? { hostnames: [], annotations: {}, sourceRanges: [] },
  );
  const { service, spec } = declareService(
    scope,
    "loadBalancer",
    opts,
    {
      type: "LoadBalancer",
      ports: [{ name: scheme, port: cluster.tls ? 443 : 80, targetPort: api }],
      loadBalancerSourceRanges: wanted.apply(({ sourceRanges }) => sourceRanges ?? []),
    },
    wanted.annotations,
  );
  const outside = pulumi
    .all([wanted.hostnames, service.status])
    .apply(([given, status]) => [
      ...given,
      ...(status.loadBalancer?.ingress ?? []).map(({ hostname, ip }) => hostname || ip),
    ]);
  return {
    nodes: { ...nodes, loadBalancer: service },
    innerAddress,
    hostnames: pulumi.all([inside, outside]).apply((lists) => lists.flat()),
    address: pulumi.all([outside, spec]).apply(([[name], { ports: open }]) => {
      return new URL(`${scheme}://${name?.includes(":") ? `[${name}]` : name}:${open?.[0]?.port}`).origin;
    }),
  };
}

function declareService(
  scope: ClusterScope,
  role: Role,
  opts: pulumi.CustomResourceOptions,
  spec: k8s.types.input.core.v1.ServiceSpec,
  annotations?: pulumi.Output<Record<string, string>>,
): {
  service: k8s.core.v1.Service;
  name: pulumi.Output<string>;
  spec: pulumi.Output<pulumi.Unwrap<k8s.types.input.core.v1.ServiceSpec>>;
} {
  const { cluster, settings, selector } = scope;
  const base = (): k8s.core.v1.ServiceArgs => ({
    metadata: metadata(scope, SUFFIXES[role], annotations),
    spec: { ...spec, selector: { ...selector } },
  });
  const owned = { metadata: role === "headlessService" ? ["name", "namespace"] : ["namespace"] };
  const { args, options, changed } = adjust(settings.transform[role], cluster.name, base, opts, owned);
  refuseChanges(role, changed, "the servers depend on", cluster.parent);
  const dropped = `transform.${role} drops spec.selector; an object replaces whole fields, so use a function that edits them`;
  refuse(Object(args.spec).selector ? [] : [dropped], cluster.parent);

  const wait = role === "loadBalancer" ? AWAIT_ADDRESS : SKIP_AWAIT;
  const meta = pulumi
    .output<k8s.types.input.meta.v1.ObjectMeta>(args.metadata)
    .apply((given) => ({ ...given, name: given.name ?? "", annotations: { ...given.annotations, ...wait } }));
  const finalSpec = pulumi.output(args.spec).apply((given) => given ?? {});
  const child = `${cluster.name}${SUFFIXES[role] || "-headless"}`;
  const service = new k8s.core.v1.Service(child, { metadata: meta, spec: finalSpec }, options);
  return { service, name: meta.name, spec: finalSpec };
}
