/** What all clusters have in common: identity, guard, the platform's template, then the rollout. */
import * as pulumi from "@pulumi/pulumi";
import type { System } from "../../arguments/system";
import { declare } from "../../declare/dynamic";
import type { ServerFiles } from "../../declare/platform";
import type { KeyPair } from "../../model/credentials";
import { digest } from "../../model/digest";
import { LABEL_STAND_IN, labelOf } from "../../model/label";
import { joinPort } from "../../model/profile";
import type { IdentityOutputs } from "../../resources/identity";
import type { KeyringOutputs } from "../../resources/keyring";
import type { Labelled } from "../../resources/label";
import type { Restoration } from "../../resources/restoration";
import type { RolloutOutputs } from "../../resources/rollout";
import type { Access } from "../../rollout/backend";
import type { ClusterMember } from "../../rollout/servers/preview";
import { type ClusterConnection, register } from "../connection";
import type { Linkers } from "../links/link";
import { linkCluster } from "../links/linking";
import { outlineOf } from "../outline";
import { configForPolicy } from "../policy-inputs";
import type { ClusterArgs } from "./args";
import { Credentials } from "./credentials";
import { fixedSettings } from "./fixed";
import { labelSettings, withLabel } from "./labels";
import { connectCluster } from "./outputs";
import { renderServerFiles } from "./server-files";
import { type ClusterSettings, readCluster } from "./settings";

export abstract class Cluster extends pulumi.ComponentResource {
  /** The API URL. It survives the replacement of members. */
  readonly address: pulumi.Output<string>;
  /** The servers, as the last update saw them. */
  readonly members: pulumi.Output<ClusterMember[]>;
  /** The names of the servers that `pauseAfter` keeps on an earlier template. */
  readonly pending: pulumi.Output<string[]>;
  /** The PEM certificates to trust. Empty without TLS. */
  readonly caCertificate: pulumi.Output<string>;
  /** When the servers' certificate or its CA ends, in ISO 8601. Any update in its last year renews the certificate. Empty without TLS. */
  readonly certificateExpiry: pulumi.Output<string>;
  /** The admin token, as a secret. Empty without ACLs. */
  readonly token: pulumi.Output<string>;
  /** Where its snapshots go: a directory, `pvc://<claim>` or `s3://<bucket>`. Empty for search. */
  readonly snapshotLocation: pulumi.Output<string>;
  /** The address and credentials together, as a secret. */
  readonly connection: pulumi.Output<ClusterConnection>;
  /** The child resources. */
  readonly nodes: Record<string, pulumi.Resource> = {};
  /** What a subclass builds its own outputs from. */
  protected readonly parts: {
    settings: ClusterSettings["settings"];
    seeds: pulumi.Input<string[]>;
    /** The rollout's own certificate, where the system has one. */
    client?: pulumi.Output<KeyPair>;
    allCertificates: pulumi.Output<string>;
    /** Declares a further certificate from the cluster's CA. */
    issue(role: string, hostnames: pulumi.Input<string[]>): pulumi.Output<KeyPair>;
  };

  protected constructor(
    type: string,
    name: string,
    system: System,
    args: ClusterArgs,
    opts?: pulumi.ComponentResourceOptions,
    linkers: Linkers = {},
  ) {
    super(type, name, {}, opts);
    const ownArgs = Object.entries(args ?? {}).filter(([key]) => !Object.hasOwn(linkers, key));
    const read = readCluster(system, Object.fromEntries(ownArgs) as ClusterArgs, this, Object.keys(linkers));
    const { platform, values, tls, acl, gossipEncryption, deletionProtection } = read;
    const keep = (secretOutputs: string[]): pulumi.CustomResourceOptions => ({
      parent: this,
      additionalSecretOutputs: secretOutputs,
      ...(deletionProtection && { protect: true }),
    });

    const links = linkCluster(system, linkers, args, { name, cluster: read, parent: this });
    const brought = links.credentials ?? values;
    const identity = declare<IdentityOutputs>(
      "Identity",
      `${name}-identity`,
      { recoveryToken: undefined },
      keep(["recoveryToken"]),
    );
    const { recoveryToken } = identity;
    const { deleteData } = values;
    const context = {
      name,
      id: identity.id,
      system: system.profile,
      tls,
      deleteData,
      deletionProtection,
      companionNetwork: links.companionNetwork,
      parent: this,
    };
    const draft = platform.locate({ ...context, label: LABEL_STAND_IN });

    const place = { label: labelOf(name), platform: platform.kind, location: draft.location };
    const { rotate } = values;
    const keys = new Credentials({
      name,
      place,
      given: { ca: brought.ca, token: brought.token },
      rotate,
      keep,
      parent: this,
    });
    const issue = (...request: Parameters<Credentials["issue"]>): pulumi.Output<KeyPair> => {
      const [key, { resource, pair }] = keys.issue(...request);
      this.nodes[key] = resource;
      return pair;
    };
    const client = tls && system.clientName ? issue("admin", [system.clientName]) : undefined;
    const credentials: pulumi.Output<Access["secrets"]> = pulumi.output({
      token: keys.token,
      recoveryToken,
      ...(client && { clientCertificate: client.certificate, clientKey: client.privateKey }),
    });

    const serverName = read.settings.apply(system.serverName);
    const drafted = {
      ...place,
      system: system.profile.name,
      version: values.version,
      servers: values.servers,
      settings: pulumi
        .all([read.settings, links.facts])
        .apply(([own, { primary }]) => ({ ...system.driverSettings(own), primary: primary?.fixed })),
      recover: values.recover,
      fromSnapshot: values.fromSnapshot,
      access: pulumi.secret({
        tls: tls ? { caCertificate: keys.allCertificates, serverName } : undefined,
        secrets: credentials,
        retiredTokens: keys.retiredTokens,
      }),
    };
    const guardProps = {
      ...drafted,
      fixed: fixedSettings(system, read, identity.id, links.facts, draft),
      deleteData,
      tls,
      acl,
      gossipEncryption,
      disposable: platform.disposable,
      __configs: { config: configForPolicy(system.profile.name, values.version, values.config) },
    };
    const guard = declare<Labelled>("Guard", `${name}-guard`, guardProps, keep(["access"]));

    const { label } = guard;
    const site = platform.locate({ ...context, label });
    const cluster = labelSettings(read, Object.keys(system.shape), label);
    const { settings } = cluster;
    const shared = {
      ...drafted,
      label,
      location: site.location,
      settings: withLabel(drafted.settings, label),
    };

    Object.assign(this.nodes, { identity, guard }, keys.nodes);
    const guarded = { parent: this, dependsOn: [guard] };
    const gossipKey =
      gossipEncryption && system.gossipConfig
        ? declare<KeyringOutputs>(
            "GossipKey",
            `${name}-gossip-key`,
            {
              given: pulumi.secret<unknown>(brought.gossipKey),
              rotation: rotate.gossipKey,
              keyring: undefined,
            },
            { ...guarded, ...keep(["keyring"]) },
          )
        : undefined;
    Object.assign(this.nodes, gossipKey && { gossipKey });
    const attached = links.attach({ id: identity.id, label }, guarded);
    const render = (pair?: pulumi.Output<KeyPair>): ServerFiles =>
      attached.extend(
        renderServerFiles(system, cluster, keys, recoveryToken, pair, credentials, gossipKey?.keyring.key),
        recoveryToken,
      );
    let certificate: pulumi.Input<string> = "";
    const servers = site.declare(
      (hostnames) => {
        if (!tls) return render();
        const names = pulumi
          .all([serverName, hostnames])
          .apply(([first, rest]) => [...new Set([first, "localhost", "127.0.0.1", ...rest])]);
        const pair = issue("", names, guarded);
        certificate = pair.certificate;
        return render(pair);
      },
      { parent: this, dependsOn: [guard, ...Object.values(attached.nodes)] },
    );
    const ports = system.profile.ports(tls);
    const join = Object.fromEntries(ports.map((port) => [port.name, servers.join(port)]));
    this.parts = {
      settings,
      seeds: join[joinPort(ports)] ?? [],
      client,
      issue,
      allCertificates: keys.allCertificates,
    };

    const { pauseAfter, stepTimeoutSec } = values;
    const template = pulumi.secret(servers.template);
    const earlier = keys.earlier.apply((all) => all.map(({ id }) => id));
    const plan = {
      ...shared,
      settings: pulumi
        .all([shared.settings, links.primaryRotating])
        .apply(([own, primaryRotating]) => ({ ...own, primaryRotating })),
      template,
      revision: servers.revision,
      snapshots: system.profile.recoverable && values.snapshots,
      trust: { earlier, keep: values.keepOldCa, ca: keys.caCertificate.apply(digest) },
      pauseAfter,
      stepTimeoutSec,
      keyring: gossipKey?.keyring,
    };
    const outline = outlineOf(
      {
        ...cluster.values,
        config: values.config.settings,
        consul: links.facts.apply(({ consul }) => ({ version: consul?.version })),
        platform: platform.arguments,
        issuer: keys.caCertificate,
        certificate,
      },
      recoveryToken,
    );
    const rollout = declare<RolloutOutputs>(
      "Rollout",
      `${name}-rollout`,
      { ...plan, outline, members: undefined, pending: undefined },
      {
        ...keep(["access", "template", "keyring"]),
        dependsOn: [guard, ...Object.values({ ...attached.nodes, ...servers.nodes })],
      },
    );
    const restore = values.recover.apply((request) => (request?.snapshot === undefined ? "" : request.id));
    const restoration = system.profile.recoverable
      ? declare<Restoration>("Restoration", `${name}-restoration`, { restored: restore }, guarded)
      : undefined;
    const recovered = values.recover.apply((request) => request?.id);
    const wiring = {
      id: identity.id,
      reach: { platform: platform.kind, location: site.location, access: shared.access, recovered },
      gossipKey: gossipKey?.keyring.key ?? "",
      join,
      restored: restoration?.restored ?? "",
    };
    const facts = withLabel(links.facts, label);
    const connected = connectCluster({
      cluster,
      keys,
      servers,
      attached,
      facts,
      serverName,
      rollout,
      plan,
      wiring,
    });
    Object.assign(this.nodes, attached.nodes, servers.nodes, connected.nodes, restoration && { restoration });
    register(this, connected);

    this.members = rollout.members;
    this.pending = rollout.pending;
    this.address = connected.address;
    this.caCertificate = connected.caCertificate;
    this.token = connected.token;
    this.connection = connected.connection;
    this.certificateExpiry = keys.expiry();
    this.snapshotLocation = pulumi.output(system.profile.recoverable ? site.snapshotLocation : "");
    const { address, members, pending, caCertificate, certificateExpiry, token, snapshotLocation } = this;
    this.registerOutputs({
      address,
      members,
      pending,
      caCertificate,
      certificateExpiry,
      token,
      snapshotLocation,
    });
  }
}
