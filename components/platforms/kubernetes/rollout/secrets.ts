/** Each configuration's Secret. The rollout keeps them, because a pod on an earlier template still mounts its own. */
import type { Place, PoolTemplate } from "../layout";
import type { Api } from "./api";

export async function storeSecret(api: Api<Place>, { secret, files, labels }: PoolTemplate): Promise<void> {
  const data = Object.entries(files).map(([file, text]) => [file, Buffer.from(text).toString("base64")]);
  await api.apply("Secret", secret, { metadata: { labels }, data: Object.fromEntries(data) });
}

export async function dropUnusedSecrets(api: Api<Place>, used: string | undefined): Promise<void> {
  for (const { metadata } of await api.list("Secret")) {
    const name = metadata?.name ?? "";
    if (name.startsWith(`${api.location.name}-config-`) && name !== used) await api.remove("Secret", name);
  }
}
