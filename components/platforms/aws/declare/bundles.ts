/**
 * The files that an instance fetches, packed into two parameters. User data names one version of each, so
 * an old member that restarts reads the files that it was launched with.
 */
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
import { child, type Scope } from "./scope";

const MAX_PARAMETER_BYTES = 8192;

export interface Bundles {
  configParameter: aws.ssm.Parameter;
  secretsParameter: aws.ssm.Parameter;
}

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

export function declareBundles(scope: Scope, { agents, ...server }: Contents): Bundles {
  const { cluster, settings, group, tags } = scope;
  const declare = (
    part: "config" | "secrets",
    files: pulumi.Output<Files>,
    from: string,
  ): aws.ssm.Parameter =>
    child(scope, `${part}Parameter`, aws.ssm.Parameter, `${cluster.name}-${part}`, {
      name: group.apply((name) => parameterName(name, part)),
      type: "SecureString",
      tier: "Intelligent-Tiering",
      keyId: settings.kmsKeyArn,
      value: pulumi.secret(files.apply(pack)).apply(async (value) => {
        const problem =
          `${from} take ${value.length} bytes when compressed, but a parameter holds ` +
          `${MAX_PARAMETER_BYTES}; shorten them`;
        await refuseLate(value.length > MAX_PARAMETER_BYTES ? [problem] : [], cluster.parent);
        return value;
      }),
      tags,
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
  return {
    configParameter: declare("config", config, "config and setupScript"),
    secretsParameter: declare("secrets", secrets, "ca, license and the keys"),
  };
}
