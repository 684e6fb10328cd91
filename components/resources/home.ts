/** Ties a cluster or a pool to the place where it was made, such as one Kubernetes cluster. */
import type { dynamic } from "@pulumi/pulumi";
import { ElsewhereError, messageOf } from "../model/errors";
import type { Backend } from "../rollout/backend";
import { briefly } from "../rollout/retry";
import { NO_ACCESS } from "../rollout/secrets";
import { isKnown } from "./props";

export interface Located {
  platform: string;
  /** A platform asks for a home by having that field here. */
  location: { home?: string };
}

/** `Runtime.servers` or `Runtime.workers`. */
export type Connect = (
  platform: string,
  options: { location: object; access: typeof NO_ACCESS },
) => Promise<Pick<Backend<never>, "home" | "close">>;

async function askHome(
  connect: Connect,
  { platform, location }: Located,
  existing: boolean,
): Promise<string> {
  const backend = await connect(platform, { location, access: NO_ACCESS });
  try {
    return (await backend.home?.(existing)) ?? "";
  } finally {
    await backend.close();
  }
}

/** A guard that fills in `location.home`, gives it as the output `home`, and from then on refuses any other place. */
export function keepingHome(connect: Connect, provider: dynamic.ResourceProvider): dynamic.ResourceProvider {
  return {
    ...provider,
    async check(olds: Partial<Located>, news: Located) {
      if (news.location.home === undefined) return (await provider.check?.(olds, news)) ?? {};
      const kept = olds.location?.home ?? "";
      const at = (home: string): Located & { home: string } => ({
        ...news,
        location: { ...news.location, home },
        home,
      });
      const ask = (): Promise<string> => askHome(connect, at(kept), olds.location !== undefined);
      const refusal = (reason: string): dynamic.CheckResult => ({
        inputs: at(kept),
        failures: [{ property: "", reason }],
      });
      let [home, blind] = [kept, ""];
      try {
        if (isKnown(news.location)) home = (await (kept ? briefly(ask) : ask())) || kept;
      } catch (error) {
        if (error instanceof ElsewhereError) return refusal(error.message);
        // Without a home there is nothing to hold it to, and a new cluster's platform may be yet to come.
        if (kept) blind = `could not look at the cluster: ${messageOf(error)}`;
      }
      // A change that is refused anyway, such as another namespace, may be why it could not look.
      const checked = await provider.check?.(olds, at(home));
      return blind && !checked?.failures?.length ? refusal(blind) : { inputs: at(home), ...checked };
    },
  };
}

/** A rollout is the first to go at `destroy`, so it is the one to stop that in the wrong place. */
export async function refuseElsewhere(connect: Connect, olds: Located): Promise<void> {
  if (!olds.location.home) return;
  // The platform's own resources may have newer credentials, and report any other failure themselves.
  await askHome(connect, olds, true).catch((error) => {
    if (error instanceof ElsewhereError) throw error;
  });
}
