/** Credentials that a user brings. No message here repeats a value. */
import { createPrivateKey, X509Certificate } from "node:crypto";
import * as z from "zod";
import { field } from "./fields";

function trimmed(value: unknown): string {
  return typeof value === "string" ? value.trim() : "";
}

export const token: z.ZodType<string, string> = field((value, reject) => {
  const text = trimmed(value).toLowerCase();
  return z.guid().safeParse(text).success
    ? text
    : reject("is not a UUID; give one, or remove it to have one made");
});

export const gossipKey: z.ZodType<string, string> = field((value, reject) => {
  const text = trimmed(value);
  if (z.base64().safeParse(text).success && [16, 24, 32].includes(Buffer.from(text, "base64").length))
    return text;
  return reject(
    "is not 32 bytes in base64; give the output of `openssl rand -base64 32`, or remove it to have one made",
  );
});

export const license: z.ZodType<string, string> = field(
  (value, reject) => trimmed(value) || reject("is empty; give the licence text, or remove it"),
);

const pem = z.string().transform((text) => `${text.trim().replaceAll("\r\n", "\n")}\n`);

export const authority = z
  .strictObject({ certificate: pem, privateKey: pem })
  .superRefine((pair, context) => {
    const problem = authorityProblem(pair.certificate, pair.privateKey);
    if (problem) context.addIssue(problem);
  });

function authorityProblem(certificatePem: string, keyPem: string): string | undefined {
  try {
    const [certificate, key] = [new X509Certificate(certificatePem), createPrivateKey(keyPem)];
    if (!certificate.ca) return "has a certificate that may not sign others; give a CA certificate";
    if (!certificate.checkPrivateKey(key))
      return "has a privateKey that does not match its first certificate; give the matching key";
    if (new Date(certificate.validTo) < new Date())
      return `expired on ${certificate.validTo}; give a valid CA`;
    return key.asymmetricKeyType === "rsa" || key.asymmetricKeyType === "ec"
      ? undefined
      : "has a kind of key that is not supported; use RSA or ECDSA";
  } catch {
    return "cannot be read; give its certificate and its unencrypted privateKey as PEM text";
  }
}
