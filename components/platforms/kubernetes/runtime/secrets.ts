/** Each configuration's Secret. The rollout keeps them, because a pod on an earlier template still mounts its own. */
import type { Files } from "../../../model/files";
import type { Place, PoolTemplate } from "../layout";
import type { Api, Objects } from "./api";

function encode(files: Files): Record<string, string> {
  return Object.fromEntries(
    Object.entries(files).map(([file, text]) => [file, Buffer.from(text).toString("base64")]),
  );
}

export function holds(secret: Objects["Secret"] | undefined, files: Files): boolean {
  return Object.entries(encode(files)).every(([file, data]) => secret?.data?.[file] === data);
}

export async function storeSecret(api: Api<Place>, { secret, files, labels }: PoolTemplate): Promise<void> {
  await api.apply("Secret", secret, { metadata: { labels }, data: encode(files) });
}

export async function dropUnusedSecrets(api: Api<Place>, used: string | undefined): Promise<void> {
  for (const { metadata } of await api.list("Secret")) {
    const name = metadata?.name ?? "";
    if (name.startsWith(`${api.location.name}-config-`) && name !== used) await api.remove("Secret", name);
  }
}
