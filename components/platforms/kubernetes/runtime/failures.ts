/** Tells the API server's answers about an object from the failures that say nothing about it. */
import { STATUS_CODES } from "node:http";
import pRetry from "p-retry";
import { BlindError, messageOf } from "../../../model/errors";

/** A short outage is sat out here, where a preview and a check gain from it too. */
const RETRIES = { retries: 4, minTimeout: 250, maxRetryTime: 10_000 };

const DISTRUST = /CERT|SELF_SIGNED|UNABLE_TO_VERIFY/;

export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export function hasStatus(error: unknown, status: number): boolean {
  const reply = error instanceof BlindError ? error.cause : error;
  return reply instanceof ApiError && reply.status === status;
}

export function lastingBlindness(message: string, cause?: unknown): BlindError {
  return new BlindError(message, { lasting: true, cause });
}

/** For a denial, an overload or a fault of the API server. Any other status is an answer. */
export function blindnessOf(reply: ApiError): BlindError | undefined {
  const { status, message } = reply;
  if (status === 401) return lastingBlindness(`${message}; renew the credentials in kubeconfig`, reply);
  // Admission forbids an object, where RBAC forbids a user.
  if (status === 403 && /is forbidden: (?!User)/.test(message)) return lastingBlindness(message, reply);
  if (status === 403)
    return lastingBlindness(`${message}; docs/kubernetes.md lists the permissions that are needed`, reply);
  return status === 408 || status === 429 || status >= 500
    ? new BlindError(message, { cause: reply })
    : undefined;
}

/** For a call that got no status at all. */
export function unreachable(where: string, cause: unknown): BlindError {
  const message = `the Kubernetes API of ${where} was not reached: ${messageOf(cause)}`;
  return new BlindError(message, { cause, lasting: DISTRUST.test(String(Object(cause).code)) });
}

/** Every call is safe to repeat: it is a read, has the same effect twice, or meets its own conflict. */
export function answer<Value>(where: string, send: () => Promise<Value>): Promise<Value> {
  return pRetry(
    () =>
      send().catch((thrown) => {
        const error = explain(where, thrown);
        throw error instanceof BlindError && !error.lasting ? error : new pRetry.AbortError(error);
      }),
    RETRIES,
  );
}

/** Replaces the library's error, which lists every header, with the API server's own message. */
function explain(where: string, error: unknown): Error {
  if (error instanceof BlindError) return error;
  const { code, body } = Object(error);
  // A timeout is a DOMException, whose code is a small number.
  if (typeof code !== "number" || code < 100) return unreachable(where, error);
  const message = statusMessage(body);
  const reply = new ApiError(
    code,
    `the Kubernetes API of ${where} answered ${code}: ${
      message ??
      String(body ?? STATUS_CODES[code])
        .trim()
        .slice(0, 500)
    }`,
  );
  // Without a Status, it is some other server that has no such path.
  const astray = code === 404 && message === undefined;
  return astray
    ? lastingBlindness(`${reply.message}; check the server in kubeconfig`)
    : (blindnessOf(reply) ?? reply);
}

function statusMessage(body: unknown): string | undefined {
  try {
    const { kind, message } = typeof body === "string" ? JSON.parse(body) : body;
    return kind === "Status" ? message : undefined;
  } catch {
    return undefined;
  }
}

function unless(status: number): <Value>(call: Promise<Value>) => Promise<Value | undefined> {
  return (call) => call.catch((error) => (hasStatus(error, status) ? undefined : Promise.reject(error)));
}

export const unlessGone = unless(404);
export const unlessConflict = unless(409);
