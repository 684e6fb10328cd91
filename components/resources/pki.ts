/** The cluster's certificate authority and its server certificate. */
import { createPrivateKey, KeyObject, webcrypto } from "node:crypto";
import { isIP } from "node:net";
import * as x509 from "@peculiar/x509";
import type { KeyPair } from "../model/credentials";

const ECDSA = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const DAY_MS = 86_400_000;
const CA_DAYS = 3650;
const SERVER_DAYS = 1825;

x509.cryptoProvider.set(webcrypto as Crypto);

function newKeys(): Promise<CryptoKeyPair> {
  return webcrypto.subtle.generateKey(ECDSA, true, ["sign", "verify"]) as Promise<CryptoKeyPair>;
}

/** Valid from an hour ago, for servers whose clock is behind. */
function validity(days: number): { notBefore: Date; notAfter: Date } {
  return { notBefore: new Date(Date.now() - DAY_MS / 24), notAfter: new Date(Date.now() + days * DAY_MS) };
}

function toPem(certificate: x509.X509Certificate, key: CryptoKey): KeyPair {
  const privateKey = KeyObject.from(key).export({ type: "pkcs8", format: "pem" }).toString();
  return { certificate: `${certificate.toString("pem")}\n`, privateKey };
}

export async function createAuthority(commonName: string): Promise<KeyPair> {
  const keys = await newKeys();
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    name: [{ CN: [commonName] }],
    keys,
    signingAlgorithm: ECDSA,
    ...validity(CA_DAYS),
    extensions: [
      new x509.BasicConstraintsExtension(true, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign | x509.KeyUsageFlags.cRLSign, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });
  return toPem(certificate, keys.privateKey);
}

function firstOf({ certificate }: KeyPair): x509.X509Certificate {
  return new x509.X509Certificate(x509.PemConverter.decodeFirst(certificate));
}

/** The first certificate of `authority` signs. */
async function sign(
  authority: KeyPair,
  subject: x509.X509CertificateCreateParamsName,
  publicKey: CryptoKey | x509.PublicKey,
  term: { notBefore: Date; notAfter: Date },
  extensions: x509.Extension[],
): Promise<x509.X509Certificate> {
  const issuer = firstOf(authority);
  const algorithm = { ...issuer.publicKey.algorithm, hash: "SHA-256" };
  const der = createPrivateKey(authority.privateKey).export({ type: "pkcs8", format: "der" });
  const issuerKeyId = issuer.getExtension(x509.SubjectKeyIdentifierExtension)?.keyId;
  return x509.X509CertificateGenerator.create({
    subject,
    issuer: issuer.subjectName,
    publicKey,
    signingKey: (await webcrypto.subtle.importKey("pkcs8", der, algorithm, false, ["sign"])) as CryptoKey,
    signingAlgorithm: algorithm,
    ...term,
    extensions: [
      ...extensions,
      ...(issuerKeyId ? [new x509.AuthorityKeyIdentifierExtension(issuerKeyId)] : []),
    ],
  });
}

/** Servers are each other's clients, so both uses are allowed. */
export async function issueCertificate(authority: KeyPair, hostnames: string[]): Promise<KeyPair> {
  const keys = await newKeys();
  const subject = [{ CN: [(hostnames[0] ?? "").slice(0, 64)] }];
  const certificate = await sign(authority, subject, keys.publicKey, validity(SERVER_DAYS), [
    new x509.BasicConstraintsExtension(false, undefined, true),
    new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
    new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth, x509.ExtendedKeyUsage.clientAuth]),
    new x509.SubjectAlternativeNameExtension(
      hostnames.map((value): x509.JsonGeneralName => ({ type: isIP(value) ? "ip" : "dns", value })),
    ),
  ]);
  return toPem(certificate, keys.privateKey);
}

/** Whether a chain through `crossSign` would be valid: the CA's path length may forbid another CA below it. */
export function mayCrossSign(authority: KeyPair): boolean {
  return firstOf(authority).getExtension(x509.BasicConstraintsExtension)?.pathLength !== 0;
}

/** `EarlierCa.bridge`. It lasts as long as the successor, since some programs refuse a chain with an expired link. */
export async function crossSign(authority: KeyPair, successor: KeyPair): Promise<string> {
  const next = firstOf(successor);
  const keyId = next.getExtension(x509.SubjectKeyIdentifierExtension);
  const term = { ...validity(0), notAfter: next.notAfter };
  const bridge = await sign(authority, next.subjectName, next.publicKey, term, [
    new x509.BasicConstraintsExtension(true, undefined, true),
    new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
    ...(keyId ? [keyId] : []),
  ]);
  return `${bridge.toString("pem")}\n`;
}
