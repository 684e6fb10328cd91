/** Calls to a member's API, for platforms that can open a connection to it. */
import { Agent, type buildConnector } from "undici";
import type { Access, ApiRequest, ApiResponse } from "./fleet";

export interface ApiClient {
  request(origin: string, request: ApiRequest): Promise<ApiResponse>;
  close(): Promise<void>;
}

/** What a TLS connection to a member trusts, and what it shows. */
export function tlsOptions({ tls, secrets }: Access): { ca?: string; cert?: string; key?: string } {
  return { ca: tls?.caCertificate, cert: secrets.clientCertificate, key: secrets.clientKey };
}

/** Keeps connections open between calls. `connect` replaces the direct connection, for example with a tunnel. */
export function apiClient(access: Access, connect?: buildConnector.connector): ApiClient {
  const agent = new Agent({ connect: connect ?? tlsOptions(access) });
  return {
    async request(origin, { timeoutMs, basicAuth, secrets: _, ...request }) {
      const signal = AbortSignal.timeout(timeoutMs);
      const headers = { ...request.headers, ...(basicAuth && { Authorization: `Basic ${btoa(basicAuth)}` }) };
      const options = { ...request, headers, origin, signal, servername: access.tls?.serverName };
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
