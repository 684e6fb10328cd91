/** Who the rollout is. It chooses its credentials by the provider's rules, which are not the SDK's. */
import { readFile } from "node:fs/promises";
import type { AssumeRoleCommandInput } from "@aws-sdk/client-sts";
import { durationMs } from "../../../model/duration";
import { ElsewhereError } from "../../../model/errors";
import type { Credentials, RoleSettings } from "../layout";
import { watched } from "./failures";
import {
  fromEnv,
  fromNodeProviderChain,
  fromTemporaryCredentials,
  fromTokenFile,
  fromWebToken,
  STS,
} from "./sdk";
import { expandHome, transport } from "./transport";

type Source = ReturnType<typeof fromEnv>;
type Keys = Awaited<ReturnType<Source>>;

export const CHECK = "check the credentials, the AWS provider or aws: settings, region, profile and roleArn";

/** Keys are renewed this long before they end. */
const MARGIN_MS = 300_000;

function assumption(role: RoleSettings): AssumeRoleCommandInput {
  return {
    RoleArn: role.roleArn,
    RoleSessionName: role.sessionName || "pulumi-quorum",
    DurationSeconds: role.duration ? durationMs(role.duration) / 1000 : undefined,
    Policy: role.policy,
    PolicyArns: role.policyArns?.map((arn) => ({ arn })),
    ExternalId: role.externalId,
    SourceIdentity: role.sourceIdentity,
    Tags: role.tags && Object.entries(role.tags).map(([Key, Value]) => ({ Key, Value })),
    TransitiveTagKeys: role.transitiveTagKeys,
  };
}

function webIdentity(role: RoleSettings, clientConfig: object): Source {
  const { RoleSessionName, DurationSeconds, Policy, PolicyArns } = assumption(role);
  const { AWS_ROLE_ARN = "", AWS_WEB_IDENTITY_TOKEN_FILE = "" } = process.env;
  return async () =>
    fromWebToken({
      roleArn: role.roleArn || AWS_ROLE_ARN,
      webIdentityToken:
        role.webIdentityToken ||
        (await readFile(expandHome(role.webIdentityTokenFile || AWS_WEB_IDENTITY_TOKEN_FILE), "utf8")),
      roleSessionName: RoleSessionName,
      durationSeconds: DurationSeconds,
      policy: Policy,
      policyArns: PolicyArns,
      clientConfig,
    })();
}

/** The SDK would put `AWS_PROFILE` before the environment's keys and token. */
function firstSource({ profile, provider = {} }: Credentials, clientConfig: object): Source {
  const { accessKey, secretKey = "", token, assumeRoleWithWebIdentity: web } = provider;
  if (web) return webIdentity(web, clientConfig);
  if (accessKey)
    return async () => ({ accessKeyId: accessKey, secretAccessKey: secretKey, sessionToken: token });
  if (!profile && process.env.AWS_ACCESS_KEY_ID) return fromEnv();
  if (!profile && process.env.AWS_WEB_IDENTITY_TOKEN_FILE) return fromTokenFile({ clientConfig });
  // The SDK reads one file of each kind. Of several, the last counts most for the provider.
  const [filepath, configFilepath] = [provider.sharedCredentialsFiles, provider.sharedConfigFiles].map(
    (paths) => paths?.map(expandHome).at(-1),
  );
  return fromNodeProviderChain({ profile, filepath, configFilepath, clientConfig });
}

function accountProblem({ home, provider = {} }: Credentials, account: string): string | undefined {
  const { allowedAccountIds = [], forbiddenAccountIds = [] } = provider;
  if (home && home !== account) return `the stack was made in ${home}`;
  if (forbiddenAccountIds.includes(account)) return "forbiddenAccountIds has that";
  return allowedAccountIds.length > 0 && !allowedAccountIds.includes(account)
    ? "allowedAccountIds lacks that"
    : undefined;
}

export class Identity {
  private readonly source: Source;
  private present?: Promise<{ keys: Keys; account: string }>;

  constructor(private readonly place: Credentials) {
    const { roleArn, provider } = place;
    const clientConfig = transport(place, "sts");
    this.source = (roleArn ? [{ roleArn }] : (provider?.assumeRoles ?? []))
      .filter((role) => role.roleArn)
      .reduce(
        (masterCredentials, role) =>
          fromTemporaryCredentials({ masterCredentials, params: assumption(role), clientConfig }),
        firstSource(place, clientConfig),
      );
  }

  /** For clients. It gives no keys to an account that is not the stack's. */
  readonly credentials: Source = async () => (await this.current()).keys;

  /** Empty if the provider is told not to ask. */
  async account(): Promise<string> {
    return (await this.current()).account;
  }

  private async current(): Promise<{ keys: Keys; account: string }> {
    const asked = (this.present ??= this.obtain());
    const known = await asked.catch((error) => {
      this.present = undefined;
      throw error;
    });
    const ending = (known.keys.expiration?.getTime() ?? Infinity) - Date.now() < MARGIN_MS;
    if (ending && this.present === asked) this.present = undefined;
    return known;
  }

  private async obtain(): Promise<{ keys: Keys; account: string }> {
    const sts = watched(new STS({ ...transport(this.place, "sts"), credentials: this.source }));
    try {
      if (this.place.provider?.skipRequestingAccountId) return { keys: await this.source(), account: "" };
      const { Account: account = "" } = await sts.getCallerIdentity({});
      const problem = accountProblem(this.place, account);
      if (problem)
        throw new ElsewhereError(
          `the credentials are for the AWS account ${account}, but ${problem}; ${CHECK}`,
        );
      return { keys: await sts.config.credentials(), account };
    } finally {
      sts.destroy();
    }
  }
}
