/** Declares the certificates of servers and agents. */
import * as pulumi from "@pulumi/pulumi";
import { declare } from "../declare/dynamic";
import type { KeyPair } from "../model/credentials";
import type { CertificateOutputs } from "../resources/certificate";

export interface Certificate {
  resource: pulumi.Resource;
  pair: pulumi.Output<KeyPair>;
  expiry: pulumi.Output<string>;
}

export interface Issuer {
  ca: KeyPair;
  /** `EarlierCa.bridge` of each earlier CA, newest first. */
  bridges: string;
}

/** Without a CA, the certificate is empty. */
export function declareCertificate(
  name: string,
  issuer: pulumi.Output<Issuer | undefined>,
  hostnames: pulumi.Input<string[]>,
  opts: pulumi.CustomResourceOptions,
): Certificate {
  const resource = declare<CertificateOutputs>(
    "Certificate",
    name,
    {
      ca: issuer.apply((by) => by?.ca),
      bridges: pulumi.unsecret(issuer.apply((by) => by?.bridges)),
      hostnames,
      certificate: undefined,
      privateKey: undefined,
      expiry: undefined,
    },
    { ...opts, additionalSecretOutputs: ["ca", "privateKey"] },
  );
  return {
    resource,
    expiry: pulumi.unsecret(resource.expiry),
    pair: pulumi.output({ certificate: resource.certificate, privateKey: resource.privateKey }),
  };
}

/** Empty when all of them are. */
export function earliestExpiry(certificates: Certificate[]): pulumi.Output<string> {
  return pulumi
    .all(certificates.map(({ expiry }) => expiry))
    .apply((ends) => ends.filter(Boolean).toSorted()[0] ?? "");
}
