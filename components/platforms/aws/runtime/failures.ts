/** Tells AWS's answers about a resource from the failures that say nothing about it. */
import type { SSM } from "@aws-sdk/client-ssm";
import { BlindError, messageOf } from "../../../model/errors";

const BAD_CREDENTIALS =
  /^(CredentialsProviderError|TokenProviderError|AuthFailure|ExpiredToken|RequestExpired|InvalidClientTokenId|InvalidAccessKeyId|InvalidToken|InvalidIdentityToken|UnrecognizedClient|SignatureDoesNotMatch|InvalidSignature)/;
const DENIED = /^(AccessDenied|UnauthorizedOperation|OptInRequired)/;
const THROTTLED = /Throttl|RequestLimitExceeded|TooManyRequests|SlowDown/;

/** By now the SDK has used up its attempts. */
function explain(call: string, cause: Error): Error {
  if (cause instanceof BlindError) return cause;
  const status: number | undefined = Object(cause).$metadata?.httpStatusCode;
  const message = `AWS did not answer ${call}: ${cause.name}: ${messageOf(cause)}`;
  if (BAD_CREDENTIALS.test(cause.name) || status === 401)
    return new BlindError(`${message}; renew the credentials, or check profile and roleArn`, {
      cause,
      lasting: true,
    });
  if (DENIED.test(cause.name) || status === 403)
    return new BlindError(`${message}; docs/aws-access.md lists the permissions that are needed`, {
      cause,
      lasting: true,
    });
  const passing = THROTTLED.test(cause.name) || status === undefined || status === 429 || status >= 500;
  return passing ? new BlindError(message, { cause }) : cause;
}

/** Makes every call of this client that could not look a `BlindError`. */
export function watched<Client extends { middlewareStack: object }>(client: Client): Client {
  (client.middlewareStack as SSM["middlewareStack"]).add(
    (next, { commandName = "" }) =>
      (args) =>
        next(args).catch((error: Error) =>
          Promise.reject(explain(commandName.replace(/Command$/, ""), error)),
        ),
    { step: "initialize", priority: "high" },
  );
  return client;
}
