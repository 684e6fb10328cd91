/** The resource that waits until the Consul agents beside a cluster's servers have joined. */
import type { dynamic } from "@pulumi/pulumi";
import type { Endpoint, OpenGateway } from "../rollout/gateway";
import { withConsul } from "../systems/consul/calls";
import { forgetNode, listAgents } from "../systems/consul/registry";
import { inputsChanged } from "./props";

export interface PresenceInputs {
  reach: Endpoint;
  group: string;
  /** The node names that the group should have. */
  names: string[];
  /** The template that the agents run, so that a new one is checked too. */
  revision: string;
}

export function presenceProvider(
  open: OpenGateway,
): dynamic.ResourceProvider<PresenceInputs, PresenceInputs> {
  async function settle(inputs: PresenceInputs): Promise<PresenceInputs> {
    const { group, names } = inputs;
    await withConsul(open, inputs, "find the servers' Consul agents", async (call) => {
      const agents = await listAgents(call, group);
      for (const { name } of agents.filter((node) => !names.includes(node.name)))
        await forgetNode(call, name);
      const missing = names.filter((name) => !agents.some((node) => node.name === name && node.alive));
      if (missing.length > 0)
        throw new Error(`${missing.join(", ")} did not join Consul; see that agent's log`);
    });
    return inputs;
  }
  return {
    diff: async (_id, olds, news) => ({ changes: inputsChanged(olds, news) }),
    create: async (inputs) => ({ id: inputs.group, outs: await settle(inputs) }),
    update: async (_id, _olds, news) => ({ outs: await settle(news) }),
  };
}
