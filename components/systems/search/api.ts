/** JSON calls to one search node. */
import type { DriverOptions } from "../../quorum/driver";
import type { ApiRequest, Machine } from "../../quorum/fleet";
import { USERNAME } from "./security";

export type Call = <Reply>(method: ApiRequest["method"], path: string, body?: object) => Promise<Reply>;

const READ_TIMEOUT_MS = 5000;
const WRITE_TIMEOUT_MS = 35_000;

export function caller({ fleet, access: { tls, secrets } }: DriverOptions, machine: Machine): Call {
  return async (method, path, body) => {
    const reply = await fleet.request(machine, {
      method,
      path,
      headers: body ? { "Content-Type": "application/json" } : {},
      body: body && JSON.stringify(body),
      basicAuth: tls && !secrets.clientKey ? `${USERNAME}:${secrets.token}` : undefined,
      timeoutMs: method === "GET" ? READ_TIMEOUT_MS : WRITE_TIMEOUT_MS,
    });
    if (reply.status !== 200) {
      const text = /"reason":"(.*?)"[,}]/.exec(reply.body)?.[1] ?? reply.body.trim().slice(0, 300);
      throw new Error(
        `${machine.name} answered ${method} ${path.split("?")[0]} with ${reply.status} ${text}`,
      );
    }
    return reply.body.trim() === "" ? undefined : JSON.parse(reply.body);
  };
}
