import * as pulumi from "@pulumi/pulumi";
import { refuse } from "./declare/inputs";
import type { KeyPair } from "./model/credentials";
import { LABEL_STAND_IN } from "./model/label";
import { Cluster } from "./program/cluster";
import type { ClusterArgs } from "./program/cluster/args";
import { search, type Settings } from "./systems/search";
import { describeJoin, type SearchJoin } from "./systems/search/join";
import { NAMES, USERNAME } from "./systems/search/security";
import { type Product, PRODUCTS } from "./systems/search/versions";

type Unused =
  | "autopilot"
  | "acl"
  | "gossipEncryption"
  | "gossipKey"
  | "rotate"
  | "license"
  | "snapshots"
  | "fromSnapshot"
  | "recover";

export interface SearchClusterArgs extends Omit<ClusterArgs, Unused> {
  /** Which of the two to run. Fixed once the cluster exists. */
  product: Product;
  /**
   * The setting `cluster.name`. Fixed once the cluster exists.
   * @default the name that the component had when it was created
   */
  clusterName?: pulumi.Input<string>;
  /**
   * Whether the members are masters and nothing else. Otherwise they hold data too. Fixed once the cluster exists.
   * @default false
   */
  dedicated?: pulumi.Input<boolean>;
  /**
   * Each member's Java heap. Give the member about twice as much memory.
   * @default 1024
   */
  heapSizeMiB?: pulumi.Input<number | string>;
  /**
   * Further options for Java, after the release's own.
   * @example ["-XX:MaxGCPauseMillis=100"]
   */
  jvmOptions?: pulumi.Input<pulumi.Input<string>[]>;
  /**
   * Further node settings, as an object or as YAML or JSON text. Keys that the component owns are refused.
   * @example { "thread_pool.write.queue_size": 2000 }
   */
  config?: ClusterArgs["config"];
  /**
   * Whether all traffic uses TLS and every caller must authenticate. Fixed once the cluster exists.
   * @default true
   */
  tls?: boolean;
  /**
   * The password of the user `admin`: a UUID.
   * @default a new one for this cluster
   */
  token?: ClusterArgs["token"];
  /**
   * Any text for the CA and for the password. Each time it changes, that credential is replaced.
   * @example { token: "2026-12" }
   */
  rotate?: pulumi.Input<Partial<Record<"ca" | "token", pulumi.Input<string | number>>>>;
}

function readProduct(given: unknown): Product {
  const product = PRODUCTS.find((name) => typeof given === "string" && name === given.trim().toLowerCase());
  const found = typeof given === "string" ? JSON.stringify(given) : given ? "not plain text" : "missing";
  refuse(product ? [] : [`product is ${found}; use "elasticsearch" or "opensearch"`], undefined);
  return product as Product;
}

/** The master-eligible nodes of an Elasticsearch or OpenSearch cluster, which keep quorum through every change. */
export class SearchCluster extends Cluster {
  /** The first user's name. Empty without TLS. */
  readonly username: pulumi.Output<string>;
  /** That user's password, as a secret. The same as `token`. */
  readonly password: pulumi.Output<string>;
  /** The settings and files with which a data node joins, as a secret. */
  readonly join: pulumi.Output<SearchJoin>;
  /** OpenSearch's super admin, as `securityadmin.sh` needs it. A secret; absent on Elasticsearch and without TLS. */
  readonly adminCertificate: pulumi.Output<KeyPair | undefined>;

  constructor(
    name: string,
    { product: given, ...args }: SearchClusterArgs,
    opts?: pulumi.ComponentResourceOptions,
  ) {
    const product = readProduct(given);
    const complete = { acl: args.tls, ...args, clusterName: args.clusterName ?? LABEL_STAND_IN };
    super("quorum:index:SearchCluster", name, search(product), complete, opts);
    const { settings, seeds, client, issue, allCertificates } = this.parts;
    const tls = this.nodes.certificate !== undefined;
    const node = tls ? issue("node", [NAMES.node, "localhost", "127.0.0.1"]) : undefined;
    this.username = pulumi.output(tls ? USERNAME : "");
    this.password = this.token;
    this.adminCertificate = pulumi.secret(client);
    this.join = pulumi.secret(
      pulumi
        .all([
          settings as pulumi.Output<Settings>,
          seeds,
          pulumi.output({ present: this.caCertificate, all: allCertificates }),
          node,
        ])
        .apply((parts) => describeJoin(product, ...parts)),
    );
  }
}
