/** The two ways to log in that the library does otherwise than Go's client: `tokenFile`, and exec plugins. */
import { readFile } from "node:fs/promises";
import type * as client from "@kubernetes/client-node" with { "resolution-mode": "import" };
import execa from "execa";
import { lastingBlindness } from "./failures";

/** The name of the `auth-provider` that stands for both. */
export const LOGIN = "pulumi-quorum";

interface Plugin {
  apiVersion: string;
  command: string;
  args?: string[] | null;
  env?: { name: string; value: string }[] | null;
  provideClusterInfo?: boolean;
}

export interface Login {
  exec?: Plugin;
  tokenFile?: string;
  cluster: object;
}

interface Credential {
  token?: string;
  clientCertificateData?: string;
  clientKeyData?: string;
  expirationTimestamp?: string;
}

/** How long a credential that names no end is used. */
const UNDATED_MS = 300_000;
const PLUGIN_MS = 120_000;

/** A plugin takes about a second, so every client in this process shares its answer. */
const answers = new Map<string, { credential: Promise<Credential>; until: number }>();

async function runPlugin(
  { apiVersion, command, args, env, provideClusterInfo }: Plugin,
  cluster: object,
): Promise<Credential> {
  const info = {
    apiVersion,
    kind: "ExecCredential",
    spec: { interactive: false, ...(provideClusterInfo && { cluster }) },
  };
  const variables = Object.fromEntries((env ?? []).map(({ name, value }) => [name, value]));
  const { failed, stdout, stderr, originalMessage } = (await execa(command, args ?? [], {
    env: { ...variables, KUBERNETES_EXEC_INFO: JSON.stringify(info) },
    stdin: "ignore",
    timeout: PLUGIN_MS,
    reject: false,
  })) as execa.ExecaError;
  if (failed)
    throw new Error(`${command}, which kubeconfig runs to log in, failed: ${stderr || originalMessage}`);
  try {
    return { ...JSON.parse(stdout).status };
  } catch {
    // Its output may hold a token.
    throw lastingBlindness(`${command}, which kubeconfig runs to log in, printed no ExecCredential`);
  }
}

function credentialOf(login: Login): Promise<Credential> {
  const { exec, tokenFile, cluster } = login;
  if (tokenFile || !exec) return readFile(tokenFile ?? "", "utf8").then((text) => ({ token: text.trim() }));
  const key = JSON.stringify(login);
  const known = answers.get(key);
  if (known && Date.now() < known.until) return known.credential;
  const answer = { credential: runPlugin(exec, cluster), until: Infinity };
  answers.set(key, answer);
  answer.credential.then(
    ({ expirationTimestamp = "" }) =>
      (answer.until = Date.parse(expirationTimestamp) - 5000 || Date.now() + UNDATED_MS),
    () => answers.delete(key),
  );
  return answer.credential;
}

export const authenticator: Parameters<client.KubeConfig["addAuthenticator"]>[0] = {
  isAuthProvider: (user) => user.authProvider?.name === LOGIN,
  async applyAuthentication(user, options) {
    const {
      token,
      clientCertificateData: cert,
      clientKeyData: key,
    } = await credentialOf(user.authProvider.config.login);
    if (token) Object.assign(options.headers ?? {}, { Authorization: `Bearer ${token}` });
    if (cert) Object.assign(options, { cert, key });
  },
};
