import * as pulumi from "@pulumi/pulumi";
import * as z from "zod";
import { flag, plain, plainObject } from "./arguments/fields";
import { partitionName } from "./arguments/names";
import type { ConsulCluster } from "./consul-cluster";
import { declare } from "./declare/dynamic";
import { type ArgsOf, isPending, readArguments } from "./declare/inputs";
import { refuse, refuseLate } from "./declare/refusals";
import { DEFAULT_PARTITION, partitionProblems } from "./model/partition";
import { isEnterprise } from "./model/version";
import { type ClusterFacts, type ClusterInput, referTo } from "./program/connection";
import { declareProvider, loadConsulSdk } from "./program/consul-provider";
import { secondaryProblems } from "./program/pool/problems";
import type { Labelled } from "./resources/label";
import { partitionAdminRules } from "./systems/consul/policies";
import { consulVersions } from "./systems/consul/versions";

/** The policy behind the `token` output. */
const ADMIN = "admin";

const shape = {
  /**
   * The partition's name.
   * @default the name that the component had when it was created
   */
  name: partitionName.optional(),
  description: z.string().optional(),
  /**
   * ACL rules by name. Each becomes a policy in the partition, with a token in `tokens`.
   * @example { deploy: 'namespace_prefix "" { key_prefix "app/" { policy = "write" } }' }
   */
  policies: plainObject(z.record(z.string(), z.string()).default({})),
  /**
   * Whether removing this component deletes the partition, and with it everything that it holds.
   * @default false
   */
  deleteData: plain(flag.default(false), "it is a resource option"),
};

export interface AdminPartitionArgs extends ArgsOf<typeof shape> {
  /** A Consul Enterprise cluster with ACLs. Pulumi must have a route to its `address`. */
  consul: ClusterInput<ConsulCluster>;
}

/** A Consul Enterprise admin partition with its policies and tokens. Several node pools can share one. */
export class AdminPartition extends pulumi.ComponentResource {
  /** The partition's name, once it exists. */
  readonly name: pulumi.Output<string>;
  /** A token that may do anything inside the partition and nothing outside it, as a secret. */
  readonly token: pulumi.Output<string>;
  /** A token for each of `policies`, as a secret. */
  readonly tokens: pulumi.Output<Record<string, string>>;
  /** The child resources. */
  readonly nodes: Record<string, pulumi.Resource>;
  /** @internal Lets a pool check that it joins the same cluster. */
  readonly clusterId: pulumi.Output<string>;

  constructor(name: string, { consul, ...args }: AdminPartitionArgs, opts?: pulumi.ComponentResourceOptions) {
    super("quorum:index:AdminPartition", name, {}, opts);
    const given = { ...args, name: args.name ?? name };
    const { values, known, problems } = readArguments({ ...shape, name: partitionName }, given, this);
    const keys = isPending(args.policies) ? [] : Object.keys(args.policies ?? {});
    if (!consul) problems.push("consul is missing; give a ConsulCluster, or its connection output");
    refuse([...problems, ...policyNameProblems(keys)], this);
    const { facts, connection } = referTo("consul", "consul", consul, this);
    const scope = checkedScope(values.name, facts, this);

    const named = (args.name ?? undefined) !== undefined;
    const sdk = loadConsulSdk("AdminPartition", this);
    const provider = declareProvider(sdk, name, connection, this);
    const options = { parent: this, provider };
    const resource = new sdk.AdminPartition(
      name,
      { name: scope.partition, description: values.description },
      { ...options, retainOnDelete: !known.deleteData, ...(!named && { ignoreChanges: ["name"] }) },
    );
    // Without `name`, the partition keeps the name that the component had when it was made.
    const label = named
      ? undefined
      : declare<Labelled>(
          "Label",
          `${name}-label`,
          { label: scope.partition, found: resource.name },
          { parent: this },
        );
    const partition = pulumi.all([label?.label ?? scope.partition, resource.urn]).apply(([text]) => text);
    this.nodes = { provider, partition: resource, ...(label && { label }) };
    const issue = (key: string, rules: pulumi.Input<string>): pulumi.Output<string> => {
      const policy = new sdk.AclPolicy(`${name}-${key}`, { name: key, partition, rules }, options);
      const token = new sdk.AclToken(
        `${name}-${key}`,
        { description: key, partition, policies: [policy.name] },
        options,
      );
      Object.assign(this.nodes, { [`${key}Policy`]: policy, [`${key}Token`]: token });
      return pulumi.secret(
        sdk.getAclTokenSecretIdOutput({ accessorId: token.id, partition }, options).secretId,
      );
    };
    this.name = partition;
    this.token = issue(
      ADMIN,
      pulumi.output({ version: scope.version, partition }).apply(partitionAdminRules),
    );
    this.tokens = pulumi.secret(
      Object.fromEntries(
        keys.map((key) => [
          key,
          issue(
            key,
            values.policies.apply((all) => all[key] ?? ""),
          ),
        ]),
      ),
    );
    this.clusterId = pulumi.unsecret(connection.wiring.id);
    this.registerOutputs({ name: this.name, token: this.token, tokens: this.tokens });
  }
}

function policyNameProblems(names: string[]): string[] {
  return names
    .filter((name) => name === ADMIN || !/^[\w-]{1,128}$/.test(name))
    .map(
      (name) =>
        `policies has the name ${JSON.stringify(name)}; use up to 128 letters, digits, - and _, other than ${ADMIN}`,
    );
}

function checkedScope(
  name: pulumi.Output<string>,
  facts: pulumi.Output<ClusterFacts>,
  component: pulumi.Resource,
): pulumi.Output<{ version: string; partition: string }> {
  return pulumi.all([name, facts]).apply(async ([partition, servers]) => {
    const { version, licensed, acl } = servers;
    const use = { name: partition, version, licensed, enterprise: isEnterprise(version) };
    await refuseLate(
      [
        ...partitionProblems(consulVersions, use).map(({ text }) => `name ${text}`),
        ...secondaryProblems("name", partition, servers),
        ...(partition === DEFAULT_PARTITION
          ? [`name is "${partition}", which always exists; choose another`]
          : []),
        ...(acl ? [] : ["consul has no ACLs, so nothing would keep a partition's users apart; turn acl on"]),
      ],
      component,
    );
    return { version, partition };
  });
}
