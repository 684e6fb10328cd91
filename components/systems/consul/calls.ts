/** Calls to a Consul cluster that has formed, within one admin partition. */
import { ApiError, rethrowIfBlind } from "../../model/errors";
import { type Endpoint, type Gateway, type OpenGateway, withGateway } from "../../rollout/gateway";
import { concealing } from "../../rollout/output";
import { persistently } from "../../rollout/retry";
import { type Call, callThrough } from "../hashicorp/api";

export const TOKEN_HEADER = "X-Consul-Token";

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

/** Runs `work` until it succeeds. No error shows the secret of one of `tokens`. */
export function withConsul(
  open: OpenGateway,
  { reach, partition, tokens = [] }: { reach: Endpoint; partition?: string; tokens?: { secret: string }[] },
  what: string,
  work: (call: Call) => Promise<void>,
): Promise<void> {
  const secrets = tokens.map(({ secret }) => secret);
  return withGateway(open, reach, (gateway) =>
    concealing(secrets, () => persistently(what, () => work(consulCaller(gateway, partition, secrets)))),
  );
}
