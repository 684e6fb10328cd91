/** Calls to the servers and agents on this machine. */
import type { Access } from "../../quorum/fleet";
import type { ApiClient } from "../../quorum/http";
import { throwIfShortage } from "./disk";

/** The HTTP library is loaded at the first call, which a guard never makes. */
export function localClient(access: Access): ApiClient {
  let client: Promise<ApiClient> | undefined;
  return {
    async request(origin, request) {
      client ??= import("../../quorum/http.js").then(({ apiClient }) => apiClient(access));
      return (await client).request(origin, request).catch((error: unknown) => {
        throwIfShortage(error);
        throw error;
      });
    },
    close: async () => (await client)?.close(),
  };
}
