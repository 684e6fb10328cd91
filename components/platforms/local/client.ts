/** Calls to the servers and agents on this machine. */
import type { Access } from "../../quorum/fleet";
import { type ApiClient, apiClient } from "../../quorum/http";
import { throwIfShortage } from "./disk";

export function localClient(access: Access): ApiClient {
  const { request, close } = apiClient(access);
  return {
    request: (...call) =>
      request(...call).catch((error: unknown) => {
        throwIfShortage(error);
        throw error;
      }),
    close,
  };
}
