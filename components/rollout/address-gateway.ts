/** Calls to a cluster at its address, for a stack that has no rights on the servers' platform. */
import { messageOf } from "../model/errors";
import type { Endpoint, Gateway } from "./gateway";
import { apiClient } from "./http";

export function addressGateway({ location, access }: Endpoint): Gateway {
  const { address } = location as { address: string };
  const client = apiClient(access);
  return {
    access,
    servers: async () => [],
    close: () => client.close(),
    request: (request) =>
      client.request(address, request).catch((error) => {
        throw new Error(`${address} does not answer (${messageOf(error)}); Pulumi needs a route to it`);
      }),
  };
}
