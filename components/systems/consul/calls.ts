/** Calls to a Consul cluster that has formed, within one admin partition. */
import pRetry from "p-retry";
import { BlindError, FatalError, rethrowIfBlind } from "../../model/errors";
import type { Endpoint, Gateway } from "../../rollout/gateway";
import { redact } from "../../rollout/secrets";
import { ApiError, type Call, callThrough } from "../hashicorp/api";

export const TOKEN_HEADER = "X-Consul-Token";

const PATIENCE_MS = 90_000;

/** `secrets` are tokens that the calls or their replies may hold. */
export function consulCaller(gateway: Gateway, partition: string | undefined, secrets: string[] = []): Call {
  const send: Gateway["request"] = ({ path, ...request }) => {
    const query = partition === undefined ? "" : `${path.includes("?") ? "&" : "?"}partition=${partition}`;
    return gateway.request({ ...request, path: path + query, secrets });
  };
  return callThrough(send, "Consul", TOKEN_HEADER, gateway.access.secrets.token);
}

/** Why no amount of patience would get a call through, if that is so. */
export async function deadEnd(gateway: Gateway): Promise<string | undefined> {
  const servers = await gateway.servers();
  if (!servers.some(({ state }) => state === "running")) return "no Consul server is running";
  return consulCaller(gateway, undefined)("GET", "/v1/operator/autopilot/configuration").then(
    () => undefined,
    (error) => {
      rethrowIfBlind(error);
      return error instanceof ApiError && error.status === 403
        ? "Consul no longer accepts the admin token that this stack has"
        : undefined;
    },
  );
}

/** Runs `work` until it succeeds, through an election or a lag in replication. */
export async function persistently(
  open: (reach: Endpoint) => Promise<Gateway>,
  { reach, partition, tokens = [] }: { reach: Endpoint; partition?: string; tokens?: { secret: string }[] },
  what: string,
  work: (call: Call) => Promise<void>,
): Promise<void> {
  const gateway = await open(reach);
  const secrets = tokens.map(({ secret }) => secret);
  const call = consulCaller(gateway, partition, secrets);
  await pRetry(() => work(call), {
    forever: true,
    maxRetryTime: PATIENCE_MS,
    minTimeout: 250,
    maxTimeout: 3000,
    onFailedAttempt(error) {
      if (error instanceof FatalError || (error instanceof BlindError && error.lasting)) throw error;
    },
  })
    .catch((error: Error) => {
      throw new Error(`could not ${what}: ${redact(error.message, secrets)}`);
    })
    .finally(() => gateway.close());
}
