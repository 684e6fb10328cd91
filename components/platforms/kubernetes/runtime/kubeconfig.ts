/** Reads a kubeconfig by the rules of Go's client, so that the rollout and the Pulumi provider end up in one place. */
import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import type * as client from "@kubernetes/client-node" with { "resolution-mode": "import" };
import { parse } from "yaml";
import type { Place } from "../layout";
import { authenticator, type Login, LOGIN } from "./credentials";
import { lastingBlindness } from "./failures";
import { proxyFor } from "../../../rollout/proxy";

type Fields = Record<string, unknown>;
type Entry = { name?: string } & Partial<Record<"cluster" | "context" | "user", Fields>>;
type Document = { "current-context"?: string } & Partial<Record<"clusters" | "contexts" | "users", Entry[]>>;

/** A kubeconfig, and the folder from which its relative paths start. */
interface Source {
  document: Document;
  folder: string;
}

const PATH_FIELDS = ["certificate-authority", "client-certificate", "client-key", "tokenFile"];

function parsed(text: string, folder: string): Source {
  try {
    return { document: Object(parse(text, { logLevel: "error", uniqueKeys: false })), folder };
  } catch {
    // The parser's message would quote the text, and so the credentials.
    throw lastingBlindness("kubeconfig is neither a valid kubeconfig nor the path of one; correct it");
  }
}

function fromFile(path: string): Source {
  return parsed(readFileSync(path, "utf8"), dirname(path));
}

/** A listed file that is missing is passed over. */
function sourcesOf(kubeconfig: string | undefined): Source[] {
  const path = kubeconfig?.replace(/^~(?=\/)/, homedir());
  if (path !== undefined) return [existsSync(path) ? fromFile(path) : parsed(path, ".")];
  const listed = process.env.KUBECONFIG?.split(delimiter).filter(Boolean) ?? [];
  return (listed.length > 0 ? listed : [join(homedir(), ".kube/config")]).filter(existsSync).map(fromFile);
}

/** Each name means what the first file says of it. */
function entries(sources: Source[], kind: "cluster" | "context" | "user"): Map<unknown, Fields> {
  const found = new Map<unknown, Fields>();
  for (const { document, folder } of sources.toReversed()) {
    for (const entry of [document[`${kind}s`] ?? []].flat()) {
      const fields = { ...entry?.[kind] };
      for (const key of PATH_FIELDS) if (fields[key]) fields[key] = resolve(folder, String(fields[key]));
      const { command } = Object(fields.exec);
      if (command?.includes("/")) fields.exec = { ...Object(fields.exec), command: resolve(folder, command) };
      found.set(entry?.name, fields);
    }
  }
  return found;
}

export function loadConfig(
  config: client.KubeConfig,
  place: Omit<Place, "namespace" | "name">,
): client.KubeConfig {
  const sources = sourcesOf(place.kubeconfig);
  if (sources.length === 0) {
    if (!process.env.KUBERNETES_SERVICE_HOST)
      throw lastingBlindness("no kubeconfig was found; set kubeconfig, or the variable KUBECONFIG");
    config.loadFromCluster();
    return config;
  }
  const contexts = entries(sources, "context");
  const name =
    place.context ?? sources.map(({ document }) => document["current-context"]).find(Boolean) ?? "";
  const context = contexts.get(name);
  if (!context) {
    throw lastingBlindness(
      contexts.size === 0
        ? "kubeconfig is neither a kubeconfig with a context nor the path of one; correct it"
        : `context is ${JSON.stringify(name)}, which kubeconfig lacks; use one of ${[...contexts.keys()].join(", ")}`,
    );
  }
  const clusterName = place.cluster ?? context.cluster;
  const cluster = entries(sources, "cluster").get(clusterName);
  if (typeof cluster?.server !== "string")
    throw lastingBlindness(
      `kubeconfig has no server for the cluster ${JSON.stringify(clusterName)}; correct it`,
    );

  const { exec, tokenFile, ...user } = entries(sources, "user").get(context.user) ?? {};
  if (tokenFile || (exec && !user.token)) {
    user["auth-provider"] = { name: LOGIN, config: { login: { exec, tokenFile, cluster } as Login } };
    delete user.token;
    config.addAuthenticator(authenticator);
  }
  const proxy = cluster["proxy-url"] ?? proxyFor(cluster.server, process.env);
  const one: Document = {
    "current-context": name,
    contexts: [{ name, context: { cluster: "cluster", user: "user" } }],
    clusters: [{ name: "cluster", cluster: { ...cluster, "proxy-url": proxy } }],
    users: [{ name: "user", user }],
  };
  config.loadFromString(JSON.stringify(one));
  return config;
}
