/** What all clusters have in common: identity, guard, the platform's template, then the rollout. */
import * as pulumi from "@pulumi/pulumi";
import { drawBlueprint } from "./blueprint";
import { type Certificate, declareCertificate, earliestExpiry } from "./certificates";
import type { ClusterArgs } from "./cluster-args";
import { fixedSettings } from "./cluster-fixed";
import { type ClusterSettings, readCluster } from "./cluster-settings";
import { type ClusterConnection, register, settledFacts } from "./connection";
import type { Linkers } from "./links/link";
import { linkCluster } from "./links/linking";
import type { Access } from "./quorum/fleet";
import type { KeyPair } from "./quorum/pki";
import { type Blueprint, joinPort } from "./quorum/platform";
import { declare } from "./quorum/resources/dynamic";
import type { GossipKeyOutputs } from "./quorum/resources/gossip-key";
import type { IdentityOutputs } from "./quorum/resources/identity";
import type { ClusterMember, RolloutOutputs } from "./quorum/resources/rollout";
import type { System } from "./quorum/system";
import { labelOf } from "./rules/names";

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
    const cluster = readCluster(system, Object.fromEntries(ownArgs) as ClusterArgs, this);
    const { platform, values, settings, tls, acl, gossipEncryption, deletionProtection } = cluster;
    const label = labelOf(name);
    const keep = (secretOutputs: string[]): pulumi.CustomResourceOptions => ({
      parent: this,
      additionalSecretOutputs: secretOutputs,
      ...(deletionProtection && { protect: true }),
    });

    const links = linkCluster(system, linkers, args, { name, label, cluster, parent: this });
    const brought = links.credentials ?? values;
    const given = pulumi.secret({ ca: brought.ca, token: brought.token });
    const identityProps = { label, given, caCertificate: undefined, secrets: undefined };
    const identity = declare<IdentityOutputs>(
      "Identity",
      `${name}-identity`,
      identityProps,
      keep(["secrets"]),
    );
    const { deleteData } = values;
    const context = {
      name,
      label,
      id: identity.id,
      system: system.profile,
      tls,
      deleteData,
      deletionProtection,
      companionNetwork: links.companionNetwork,
    };
    const site = platform.locate({ ...context, parent: this });

    const certificates: Certificate[] = [];
    const issue = (
      role: string,
      hostnames: pulumi.Input<string[]>,
      after?: pulumi.CustomResourceOptions,
    ): pulumi.Output<KeyPair> => {
      const child = role ? `${role}-certificate` : "certificate";
      const issued = declareCertificate(`${name}-${child}`, identity.secrets.ca, hostnames, {
        parent: this,
        ...after,
      });
      this.nodes[role ? `${role}Certificate` : child] = issued.resource;
      certificates.push(issued);
      return issued.pair;
    };
    const client = tls && system.clientName ? issue("admin", [system.clientName]) : undefined;
    const credentials: pulumi.Output<Access["secrets"]> = pulumi.output({
      token: identity.secrets.token,
      recoveryToken: identity.secrets.recoveryToken,
      ...(client && { clientCertificate: client.certificate, clientKey: client.privateKey }),
    });

    const serverName = settings.apply(system.serverName);
    const shared = {
      label,
      system: system.profile.name,
      platform: platform.kind,
      location: site.location,
      version: values.version,
      servers: values.servers,
      settings: pulumi
        .all([settings, links.facts])
        .apply(([own, { primary }]) => ({ ...system.driverSettings(own), primary: primary?.fixed })),
      access: pulumi.secret({
        tls: tls ? { caCertificate: identity.caCertificate, serverName } : undefined,
        secrets: credentials,
      }),
    };
    const guardProps = {
      ...shared,
      fixed: fixedSettings(system, cluster, identity.id, links.facts, site),
      deleteData,
      tls,
      acl,
      gossipEncryption,
      disposable: platform.disposable,
    };
    const guard = declare("Guard", `${name}-guard`, guardProps, keep(["access"]));

    Object.assign(this.nodes, { identity, guard });
    const guarded = { parent: this, dependsOn: [guard] };
    const gossipKey =
      gossipEncryption && system.gossipConfig
        ? declare<GossipKeyOutputs>(
            "GossipKey",
            `${name}-gossip-key`,
            {
              given: pulumi.secret<unknown>(brought.gossipKey),
              rotation: values.rotate.gossipKey,
              keyring: undefined,
            },
            { ...guarded, ...keep(["keyring"]) },
          )
        : undefined;
    Object.assign(this.nodes, gossipKey && { gossipKey });
    const attached = links.attach(identity.id, guarded);
    const draw = (pair?: pulumi.Output<KeyPair>): Blueprint =>
      attached.extend(
        drawBlueprint(system, cluster, identity.secrets, pair, credentials, gossipKey?.keyring.key),
      );
    const servers = site.declare(
      (hostnames) => {
        if (!tls) return draw();
        const names = pulumi
          .all([serverName, hostnames])
          .apply(([first, rest]) => [...new Set([first, "localhost", "127.0.0.1", ...rest])]);
        return draw(issue("", names, guarded));
      },
      { parent: this, dependsOn: [guard, ...Object.values(attached.nodes)] },
    );
    const ports = system.profile.ports(tls);
    const join = Object.fromEntries(ports.map((port) => [port.name, servers.join(port)]));
    this.parts = { settings, seeds: join[joinPort(ports)] ?? [], client, issue };

    const { pauseAfter, stepTimeoutSec } = values;
    const template = pulumi.secret(servers.template);
    const rollout = declare<RolloutOutputs>(
      "Rollout",
      `${name}-rollout`,
      {
        ...shared,
        template,
        revision: servers.revision,
        keyring: gossipKey?.keyring,
        pauseAfter,
        stepTimeoutSec,
        members: undefined,
        pending: undefined,
      },
      {
        ...keep(["access", "template", "keyring"]),
        dependsOn: [guard, ...Object.values({ ...attached.nodes, ...servers.nodes })],
      },
    );
    const trusted = tls ? identity.caCertificate : "";
    const companionAddress = servers.companionAddress ?? servers.address;
    const formed = { members: rollout.members, revision: servers.revision, address: companionAddress };
    const finishing = { rollout, ...attached.finish({ ...formed, caCertificate: trusted }) };
    Object.assign(this.nodes, attached.nodes, servers.nodes, finishing);

    // Whatever uses the cluster waits for the rollout. Its ID stays known while an update is previewed.
    const finished = pulumi.all([rollout.id, ...Object.values(finishing).map(({ urn }) => urn)]);
    const ready = (value: pulumi.Input<string>): pulumi.Output<string> =>
      pulumi.all([value, finished]).apply(([text]) => text);
    this.members = rollout.members;
    this.pending = rollout.pending;
    this.address = ready(servers.address);
    this.caCertificate = ready(trusted);
    this.token = pulumi.secret(ready(acl ? identity.secrets.token : ""));
    this.certificateExpiry = earliestExpiry(certificates);
    const { address, members, pending, caCertificate, certificateExpiry, token } = this;
    const facts = settledFacts(links.facts, pauseAfter, members);
    const wiring = {
      format: 1,
      facts,
      id: identity.id,
      reach: { platform: platform.kind, location: site.location, access: shared.access },
      ca: identity.secrets.ca,
      gossipKey: gossipKey?.keyring.key ?? "",
      license: values.license,
      join,
      network: servers.network ?? {},
      companionAddress,
      ...attached.wiring,
    };
    const connection = {
      system: shared.system,
      version: facts.version,
      address,
      serverName,
      caCertificate,
      token,
      wiring,
    };
    this.connection = pulumi.secret(connection) as pulumi.Output<ClusterConnection>;
    register(this, { facts, connection: this.connection });
    this.registerOutputs({ address, members, pending, caCertificate, certificateExpiry, token });
  }
}
