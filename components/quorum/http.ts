/** Calls to a member's API, for platforms that can open a connection to it. */
import { Agent, type buildConnector } from "undici";
import type { Access, ApiRequest, ApiResponse } from "./fleet";

export interface ApiClient {
  request(origin: string, request: ApiRequest): Promise<ApiResponse>;
  close(): Promise<void>;
}

/** Keeps connections open between calls. `connect` replaces the direct connection, for example with a tunnel. */
export function apiClient({ tls }: Access, connect?: buildConnector.connector): ApiClient {
  const agent = new Agent({ connect: connect ?? { ca: tls?.caCertificate } });
  return {
    async request(origin, { timeoutMs, secrets: _, ...request }) {
      const signal = AbortSignal.timeout(timeoutMs);
      const options = { ...request, origin, signal, servername: tls?.serverName };
      // A request ignores its signal until it has a connection, and a frozen member never completes one.
      const expiry = new Promise<never>((_, reject) =>
        signal.addEventListener("abort", () => reject(signal.reason)),
      );
      const exchange = agent.request(options).then(async ({ statusCode, body }) => ({
        status: statusCode,
        body: await body.text(),
      }));
      return Promise.race([exchange, expiry]);
    },
    close: () => agent.destroy(),
  };
}
