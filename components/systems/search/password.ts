/** The first user's password on OpenSearch, which reads it from a file only when it creates its security index. */
import { INSTALL_TOKEN } from "../../model/credentials";
import { digest } from "../../model/digest";
import type { DriverOptions, View } from "../../rollout/driver";
import type { Call } from "./api";
import { passwordHash, USERNAME } from "./security";

const PATH = `/_plugins/_security/api/internalusers/${USERNAME}`;

/** The API shows no hash, so an attribute tells which password the user has. */
export async function passwordTasks(call: Call, { access }: DriverOptions): Promise<View["tasks"]> {
  if (!access.retiredTokens?.length) return [];
  const mark = digest(access.secrets.token);
  const users = await call<Record<string, { attributes?: { quorum?: string } }>>("GET", PATH);
  if (users[USERNAME]?.attributes?.quorum === mark) return [];
  const body = { hash: passwordHash(access.secrets), reserved: true, attributes: { quorum: mark } };
  return [{ description: INSTALL_TOKEN, when: "last", run: () => call("PUT", PATH, body) }];
}
