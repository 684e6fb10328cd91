/** The resource that makes a grant's Nomad token, and revokes it. */
import type { dynamic } from "@pulumi/pulumi";
import { type OpenGateway, withGateway } from "../rollout/gateway";
import { outputFor } from "../rollout/output";
import { persistently } from "../rollout/retry";
import type { Call } from "../systems/hashicorp/api";
import { installGrant, type NomadGrant, revokeGrant } from "../systems/nomad/grant";
import { nomadCaller } from "../systems/nomad/registry";
import { inputsChanged, isKnown } from "./props";

/** `grant` is absent where there is no Nomad. */
export interface NomadGrantInputs {
  grant?: NomadGrant;
}

export interface NomadGrantOutputs extends NomadGrantInputs {
  token: string;
}

export function nomadGrantProvider(
  open: OpenGateway,
): dynamic.ResourceProvider<NomadGrantInputs, NomadGrantOutputs> {
  const run = <Result>(
    verb: string,
    grant: NomadGrant,
    work: (call: Call, grant: NomadGrant) => Promise<Result>,
  ): Promise<Result> =>
    withGateway(open, grant.reach, (gateway) =>
      persistently(`${verb} the grant's token in Nomad`, () => work(nomadCaller(gateway), grant)),
    );

  const issue = async ({ grant }: NomadGrantInputs): Promise<NomadGrantOutputs> =>
    grant ? { grant, token: await run("make", grant, installGrant) } : { token: "" };

  return {
    diff: async (_id, olds, news) => ({
      changes: inputsChanged<NomadGrantInputs>(olds, { grant: news.grant }),
      replaces:
        olds.grant && isKnown(news.grant) && olds.grant.cluster !== news.grant?.cluster ? ["grant"] : [],
      deleteBeforeReplace: false,
    }),
    create: async (inputs) => ({ id: "grant", outs: await issue(inputs) }),
    update: async (_id, _olds, news) => ({ outs: await issue(news) }),

    /** A cluster that is down, or gone, must not hold up `destroy`. */
    async delete(_id, { grant }) {
      if (!grant) return;
      const servers = await withGateway(open, grant.servers, (gateway) => gateway.servers());
      if (!servers.some(({ state }) => state === "running"))
        return outputFor().warn("not revoked, because no Nomad server is running");
      const live = await run("revoke", grant, revokeGrant);
      if (live.length > 0)
        outputFor().note(`revoked; these workers still run, and now take no new work: ${live.join(", ")}`);
    },
  };
}
