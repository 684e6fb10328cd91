import type { Distribution, SystemProfile } from "../../model/profile";
import { START_FILE } from "./start-script";
import type { Product } from "./versions";

const IMAGES: Record<Product, string> = {
  elasticsearch: "docker.elastic.co/elasticsearch/elasticsearch",
  opensearch: "opensearchproject/opensearch",
};

const DISTRIBUTIONS: Record<Product, Distribution> = {
  elasticsearch: {
    site: "https://artifacts.elastic.co",
    path: "downloads/elasticsearch/elasticsearch-{version}-{os}-{arch}.tar.gz",
    architectures: { amd64: "x86_64", arm64: "aarch64" },
  },
  opensearch: {
    site: "https://artifacts.opensearch.org",
    path: "releases/bundle/opensearch/{version}/opensearch-{version}-{os}-{arch}.tar.gz",
    architectures: { amd64: "x64", arm64: "arm64" },
    // Version 2 needs the security manager that Java 24 dropped, and no version starts without this folder.
    conda: { packages: ["openjdk=21"], folders: ["libexec/opensearch/plugins"] },
  },
};

/** The folder below the data directory that is `path.data`. */
export const STATE_DIR = "node";

export function searchProfile(product: Product): SystemProfile {
  return {
    name: product,
    slot: 2,
    ports: () => [
      { name: "api", number: 9200, udp: false, audience: "callers" },
      { name: "peer", number: 9300, udp: false, audience: "agents" },
    ],
    image: (version) => `${IMAGES[product]}:${version}`,
    imageWrites: (version) =>
      product === "opensearch" && /^2\.[78]\./.test(version) ? ["/usr/share/opensearch/extensions"] : [],
    wrapper: (configDirs, scratchDir) => [
      "/bin/sh",
      `${configDirs[0]}/${START_FILE}`,
      scratchDir,
      ...configDirs,
      "--",
    ],
    // The wrapper passes the configuration. This shows in the process list which node a process is.
    args: ([directory]) => [`-Enode.attr.config_dir=${directory}`],
    distribution: DISTRIBUTIONS[product],
    unprivileged: { imageUser: 1000 },
    stopStatus: 143,
    stopSec: 180,
    joinsByAddress: true,
    ownedFlags: ["d", "daemonize"],
    env: {},
    stateDir: STATE_DIR,
  };
}
