/** JSON calls to one Consul or Nomad server. */
import type { DriverOptions } from "../../quorum/driver";
import type { ApiRequest, ApiResponse, Machine } from "../../quorum/fleet";

export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export type Call = <Reply>(
  method: ApiRequest["method"],
  path: string,
  options?: {
    body?: object;
    token?: string;
    /** `ApiRequest.secrets`. */
    secrets?: string[];
    /** It waits for other agents, so it gets as long as a write. */
    slow?: boolean;
  },
) => Promise<Reply>;

const READ_TIMEOUT_MS = 3000;
const WRITE_TIMEOUT_MS = 15_000;

/**
 * Calls carry the admin token unless they name another; an empty one sends none. A member that does not know
 * that token yet is asked again with the earlier ones.
 */
export function caller({ fleet, access }: DriverOptions, tokenHeader: string, machine: Machine): Call {
  const send = (request: ApiRequest): Promise<ApiResponse> => fleet.request(machine, request);
  const call = callThrough(send, machine.name, tokenHeader, access.secrets.token);
  const isDenial = (error: unknown): boolean => error instanceof ApiError && error.status === 403;
  return async (method, path, options = {}) => {
    const earlier = options.token === undefined ? (access.retiredTokens ?? []) : [];
    return earlier.reduce(
      (attempt, token) =>
        attempt.catch((error) => {
          if (!isDenial(error)) throw error;
          return call(method, path, { ...options, token, secrets: [token, ...(options.secrets ?? [])] });
        }),
      call<never>(method, path, options),
    );
  };
}

/** `who` names the other end in errors. */
export function callThrough(
  send: (request: ApiRequest) => Promise<ApiResponse>,
  who: string,
  tokenHeader: string,
  defaultToken: string,
): Call {
  return async (method, path, { body, token = defaultToken, secrets, slow } = {}) => {
    const reply = await send({
      method,
      path,
      headers: token ? { [tokenHeader]: token } : {},
      secrets,
      body: body && JSON.stringify(body),
      timeoutMs: method === "GET" && !slow ? READ_TIMEOUT_MS : WRITE_TIMEOUT_MS,
    });
    if (reply.status !== 200) {
      const text = reply.body.trim().slice(0, 300);
      throw new ApiError(reply.status, `${who} answered ${method} ${path} with ${reply.status} ${text}`);
    }
    return reply.body.trim() === "" ? undefined : JSON.parse(reply.body);
  };
}
