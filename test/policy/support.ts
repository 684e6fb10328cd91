/** Sound inputs in every format, and short ways to judge them. */
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll } from "vitest";
import { stringify } from "yaml";
import { check, type CheckOptions } from "../../policy/check";
import { createPolicies } from "../../policy/pack";

const sdk = createRequire(__filename)("@pulumi/policy/proxy");

/** What the engine sends for an output that is not known at preview. */
export const PENDING: string = sdk.unknownStringValue;
export const GOSSIP_KEY = Buffer.from("test-key-test-key-test-key-test!").toString("base64");
export const TOKEN = "0f0e0d0c-1111-4222-8333-abcdefabcdef";

const scratch = mkdtempSync(join(tmpdir(), "quorum-policy-"));
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

/** Writes files into a new directory, and returns it. */
export function save(files: Record<string, string | Buffer>) {
  const directory = mkdtempSync(join(scratch, "case-"));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(join(directory, name), content);
  }
  return directory;
}

/** Checks a text under a name that tells nothing about it. */
export const report = (text: string | Buffer, options?: CheckOptions) =>
  check([join(save({ input: text }), "input")], options);

type Found = { rule: string; level: string; message: string };
export const rulesOf = (findings: Found[], level = "mandatory") =>
  [...new Set(findings.filter((finding) => finding.level === level).map(({ rule }) => rule))].sort();
export const messagesOf = (findings: Found[], rule: string) =>
  findings
    .filter((finding) => finding.rule === rule)
    .map(({ message }) => message)
    .join("\n");

export async function findings(text: string | Buffer, options?: CheckOptions) {
  const { findings, errors } = await report(text, options);
  if (errors.length > 0) throw new Error(errors[0]!.message);
  return findings;
}

/** The mandatory rules that a text breaks. */
export const broken = async (text: string | Buffer, options?: CheckOptions) =>
  rulesOf(await findings(text, options));

/** Sets dotted paths in a copy. `undefined` removes a key. */
export function edit(base: any, changes: Record<string, unknown> = {}): any {
  const copy = structuredClone(base);
  for (const [path, value] of Object.entries(changes)) {
    const keys = path.split(".");
    const parent = keys.slice(0, -1).reduce((node, key) => (node[key] ??= {}), copy);
    if (value === undefined) delete parent[keys.at(-1)!];
    else parent[keys.at(-1)!] = value;
  }
  return copy;
}

export const hcl = (settings: object): string =>
  Object.entries(settings)
    .map(([key, value]) =>
      typeof value === "object" && !Array.isArray(value)
        ? `${key} {\n${hcl(value)}}\n`
        : `${key} = ${JSON.stringify(value)}\n`,
    )
    .join("");

export const yaml = (...documents: object[]) => documents.map((each) => stringify(each)).join("---\n");

export const SETTINGS = {
  consul: {
    server: true,
    bootstrap_expect: 3,
    data_dir: "/consul/data",
    retry_join: ["quorum"],
    encrypt: "GOSSIP_KEY",
    acl: { enabled: true, default_policy: "deny" },
    tls: {
      defaults: { verify_incoming: true, verify_outgoing: true },
      internal_rpc: { verify_server_hostname: true },
    },
  },
  nomad: {
    data_dir: "/nomad/data",
    server: {
      enabled: true,
      bootstrap_expect: 3,
      encrypt: "GOSSIP_KEY",
      server_join: { retry_join: ["quorum"] },
    },
    acl: { enabled: true },
    tls: { http: true, rpc: true, verify_server_hostname: true },
  },
};
export type Program = keyof typeof SETTINGS;

export const CLIENT = { server: false, bootstrap_expect: undefined };
export const IMAGES = { consul: "hashicorp/consul-enterprise:1.21.4-ent", nomad: "hashicorp/nomad:1.10.5" };

export const VALUES = {
  global: {
    image: "hashicorp/consul:1.21.4",
    gossipEncryption: { autoGenerate: true },
    tls: { enabled: true },
    acls: { manageSystemACLs: true },
  },
  server: { replicas: 3 },
};

export const POD = "spec.template.spec";
export const CONTAINER = `${POD}.containers.0`;

export function statefulSet(program: Program, changes?: Record<string, unknown>) {
  const container = {
    name: "agent",
    image: IMAGES[program],
    command: [program, "agent", program === "consul" ? "-config-dir=/config" : "-config=/config"],
    volumeMounts: [
      { name: "data", mountPath: `/${program}/data` },
      { name: "config", mountPath: "/config" },
    ],
  };
  const spec = {
    replicas: 3,
    serviceName: "quorum",
    podManagementPolicy: "Parallel",
    updateStrategy: { type: "OnDelete" },
    template: {
      metadata: { labels: { app: "quorum" } },
      spec: { containers: [container], volumes: [{ name: "config", configMap: { name: "settings" } }] },
    },
    volumeClaimTemplates: [{ metadata: { name: "data" } }],
  };
  return edit({ apiVersion: "apps/v1", kind: "StatefulSet", metadata: { name: "quorum" }, spec }, changes);
}

export const configMap = (data: object, name = "settings") => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name },
  data,
});

export const budget = (spec: object) => ({
  apiVersion: "policy/v1",
  kind: "PodDisruptionBudget",
  metadata: { name: "budget" },
  spec: { selector: { matchLabels: { app: "quorum" } }, ...spec },
});

export const script = (program: Program, settings: object = SETTINGS[program]) =>
  `#!/bin/bash\ncat > /etc/${program}.d/${program}.hcl <<'EOF'\n${hcl(settings)}EOF\n`;

export interface Declared {
  type: string;
  name: string;
  props: object;
  urn?: string;
  /** The names of the resources that it takes outputs from. */
  after?: string[];
  id?: string;
}

export const kubernetes = (object: any): Declared => ({
  type: `kubernetes:${object.apiVersion === "v1" ? "core/v1" : object.apiVersion}:${object.kind}`,
  name: `${object.metadata.name}-${object.kind.toLowerCase()}`,
  props: object,
});

export const template = (userData: string, props: object = {}): Declared => ({
  type: "aws:ec2/launchTemplate:LaunchTemplate",
  name: "template",
  props: { userData: Buffer.from(userData).toString("base64"), ...props },
});

/** Runs the pack's policies as the SDK does: each resource in turn, and then the stack. */
export async function preview(declared: Declared[], config: Record<string, object> = {}) {
  const policies = createPolicies();
  const found: (Found & { urn: string; early: boolean })[] = [];
  const resources = declared.map(
    ({ type, name, props, urn = `urn:pulumi:test::test::${type}::${name}` }) => ({
      type,
      name,
      urn,
      props: sdk.unknownCheckingProxy(props),
    }),
  );
  const stack = resources.map((resource, index) => ({
    ...resource,
    props: sdk.unknownCheckingProxy({ ...declared[index]!.props, id: declared[index]!.id }),
    dependencies: resources.filter(({ name }) => declared[index]!.after?.includes(name)),
    propertyDependencies: {},
  }));
  const call = async (args: object, early: boolean) => {
    for (const policy of policies) {
      const validate: any = early ? policy.validateResource : policy.validateStack;
      await validate?.(
        { ...args, getConfig: () => config[policy.name] ?? {} },
        (message: any, urn: string) => {
          const level = message.enforcementLevel ?? policy.enforcementLevel;
          found.push({
            rule: policy.name,
            level,
            message: message.message ?? message,
            urn: message.urn ?? urn,
            early,
          });
        },
      );
    }
  };
  for (const resource of resources) await call(resource, true);
  await call({ resources: stack }, false);
  return found;
}
