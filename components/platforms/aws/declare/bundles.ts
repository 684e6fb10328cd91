/**
 * The files that an instance fetches, packed into two parameters. User data names one version of each, so
 * an old member that restarts reads the files that it was launched with.
 */
import { createHash } from "node:crypto";
import * as aws from "@pulumi/aws";
import * as pulumi from "@pulumi/pulumi";
import { gzipSync } from "fflate";
import type { ServerFiles } from "../../../declare/platform";
import type { AgentSet } from "../../../declare/pool-platform";
import { refuseLate } from "../../../declare/refusals";
import { canonicalJson } from "../../../model/digest";
import type { Files } from "../../../model/files";
import type { Access } from "../../../rollout/backend";
import { ACCESS_DIR, AGENTS_DIR, CONFIG_DIR, parameterName, SECRETS_DIR, SETUP_FILE } from "../layout";
import { adjust, type Scope } from "./scope";

const MAX_PARAMETER_BYTES = 8192;

export interface Bundles {
  configParameter: aws.ssm.Parameter;
  secretsParameter: aws.ssm.Parameter;
}

export interface Stored {
  nodes: Bundles;
  /** The SHA-256 of both values, each as a line. The keys in the second keep anyone from guessing at the first. */
  digest: pulumi.Output<string>;
}

/** Left unset, a parameter would keep the key that it had. */
const DEFAULT_KEY = "alias/aws/ssm";

/** Equal files give equal text on every machine. Base64 also hides `{{`, which Parameter Store rejects. */
export function pack(files: Files): string {
  return Buffer.from(gzipSync(Buffer.from(canonicalJson(files)), { level: 9, mtime: 0 })).toString("base64");
}

function below(directory: string, files: Files): Files {
  return Object.fromEntries(Object.entries(files).map(([name, text]) => [`${directory}/${name}`, text]));
}

function agentFiles(byProgram: Record<string, Files> = {}): Files {
  return Object.assign(
    {},
    ...Object.entries(byProgram).map(([program, files]) => below(`${AGENTS_DIR}/${program}`, files)),
  );
}

/** What goes into the parameters. A worker has no server, and most servers have no agents. */
export interface Contents extends Partial<Pick<ServerFiles, "files" | "secretFiles">> {
  secrets: pulumi.Input<Partial<Access["secrets"]>>;
  agents?: AgentSet;
}

function declareParameter(
  scope: Scope,
  part: "config" | "secrets",
  value: pulumi.Output<string>,
  keyArn: pulumi.Output<string | undefined>,
): aws.ssm.Parameter {
  const { cluster, group, tags } = scope;
  const [args, opts] = adjust<aws.ssm.ParameterArgs>(scope, `${part}Parameter`, {
    name: group.apply((name) => parameterName(name, part)),
    type: "SecureString",
    tier: "Intelligent-Tiering",
    keyId: keyArn.apply((arn) => arn ?? DEFAULT_KEY),
    value,
    tags,
  });
  const parameter = new aws.ssm.Parameter(`${cluster.name}-${part}`, args, opts);
  // The provider names the key only when it changes, and reads back the one that a write took.
  pulumi.all([args.keyId, parameter.keyId]).apply(([wanted, used]) => {
    const warning = `AWS stored the ${part} parameter under ${used}, not ${wanted}; run pulumi up again to mend that`;
    if (used === DEFAULT_KEY && wanted && wanted !== used) void pulumi.log.warn(warning, cluster.parent);
  });
  return parameter;
}

export function declareBundles(
  scope: Scope,
  keyArn: pulumi.Output<string | undefined>,
  { agents, ...server }: Contents,
): Stored {
  const { cluster, settings } = scope;
  const packed = (files: pulumi.Output<Files>, from: string): pulumi.Output<string> =>
    pulumi.secret(files.apply(pack)).apply(async (value) => {
      const problem =
        `${from} take ${value.length} bytes when compressed, but a parameter holds ` +
        `${MAX_PARAMETER_BYTES}; shorten them`;
      await refuseLate(value.length > MAX_PARAMETER_BYTES ? [problem] : [], cluster.parent);
      return value;
    });
  const config = pulumi
    .all([server.files, agents?.files, settings.setupScript])
    .apply(([files = {}, beside, setup]): Files => ({
      ...below(CONFIG_DIR, files),
      ...agentFiles(beside),
      ...(setup ? { [SETUP_FILE]: setup } : {}),
    }));
  const secrets = pulumi
    .all([server.secretFiles, agents?.secretFiles, server.secrets])
    .apply(([files = {}, beside, tokens]) => ({
      ...below(SECRETS_DIR, files),
      ...agentFiles(beside),
      ...below(ACCESS_DIR, tokens as Files),
    }));
  const values = [
    packed(config, "config and setupScript"),
    packed(secrets, "ca, license and the keys"),
  ] as const;
  const lines = pulumi.interpolate`${values[0]}\n${values[1]}\n`;
  return {
    nodes: {
      configParameter: declareParameter(scope, "config", values[0], keyArn),
      secretsParameter: declareParameter(scope, "secrets", values[1], keyArn),
    },
    digest: pulumi.unsecret(lines.apply((text) => createHash("sha256").update(text).digest("hex"))),
  };
}
