/** Calls to a member's API, for platforms that can open a connection to it. */
import { once } from "node:events";
import * as http from "node:http";
import * as https from "node:https";
import { text } from "node:stream/consumers";
import type { buildConnector } from "undici";
import type { Access, ApiRequest, ApiResponse } from "./backend";

export interface ApiClient {
  request(origin: string, request: ApiRequest): Promise<ApiResponse>;
  close(): Promise<void>;
}

interface Call extends Pick<ApiRequest, "method" | "path" | "headers" | "body"> {
  origin: string;
  signal: AbortSignal;
  servername?: string;
}

interface Transport extends Pick<ApiClient, "close"> {
  send(call: Call): Promise<ApiResponse>;
}

/** A connection is dropped before its member would drop it, which could fail the next call. */
const IDLE_MS = 4000;

/** What a TLS connection to a member trusts, and what it shows. */
export function tlsOptions({ tls, secrets }: Access): { ca?: string; cert?: string; key?: string } {
  return { ca: tls?.caCertificate, cert: secrets.clientCertificate, key: secrets.clientKey };
}

/** Keeps connections open between calls. `connect` replaces the direct connection, for example with a tunnel. */
export function apiClient(access: Access, connect?: buildConnector.connector): ApiClient {
  const { send, close } = connect ? tunnelled(connect) : direct(access);
  return {
    async request(origin, { timeoutMs, basicAuth, secrets: _, ...request }) {
      const signal = AbortSignal.timeout(timeoutMs);
      const headers = { ...request.headers, ...(basicAuth && { Authorization: `Basic ${btoa(basicAuth)}` }) };
      // A request may ignore its signal until it has a connection, and a frozen member never completes one.
      const expiry = new Promise<never>((_, reject) =>
        signal.addEventListener("abort", () => reject(signal.reason)),
      );
      const call = { ...request, headers, origin, signal, servername: access.tls?.serverName };
      return Promise.race([send(call), expiry]);
    },
    close,
  };
}

/** Node's own client. Loading undici takes far longer than all the calls of an update that changes nothing. */
function direct(access: Access): Transport {
  const pool = { keepAlive: true, timeout: IDLE_MS };
  const [plain, secure] = [new http.Agent(pool), new https.Agent({ ...pool, ...tlsOptions(access) })];
  return {
    async send({ origin, body, headers, ...options }) {
      const [library, agent] = origin.startsWith("https:") ? [https, secure] : [http, plain];
      const length = body === undefined ? {} : { "Content-Length": Buffer.byteLength(body) };
      const request = library.request(origin, { ...options, headers: { ...headers, ...length }, agent });
      // A failure after the headers also ends the body, and is reported there.
      request.on("error", () => {}).end(body);
      const [reply] = (await once(request, "response")) as [http.IncomingMessage];
      return { status: reply.statusCode ?? 0, body: await text(reply) };
    },
    close: async () => [plain, secure].forEach((agent) => agent.destroy()),
  };
}

function tunnelled(connect: buildConnector.connector): Transport {
  const agent = import("undici").then(({ Agent }) => new Agent({ connect }));
  return {
    async send(call) {
      const { statusCode, body } = await (await agent).request(call);
      return { status: statusCode, body: await body.text() };
    },
    close: async () => (await agent).destroy(),
  };
}
