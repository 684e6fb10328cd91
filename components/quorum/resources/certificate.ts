/** The certificate that all servers of a cluster, or all agents of a pool, share, so that a resize issues nothing. */
import type { dynamic } from "@pulumi/pulumi";
import type { KeyPair } from "../pki";
import { inputsChanged } from "./props";

export interface CertificateInputs {
  /** Without it, the certificate and its key are empty. */
  ca?: KeyPair;
  hostnames: string[];
}

export type CertificateOutputs = CertificateInputs & KeyPair;

async function issue({ ca, hostnames }: CertificateInputs): Promise<CertificateOutputs> {
  if (!ca) return { hostnames, certificate: "", privateKey: "" };
  const { issueCertificate } = await import("../pki.js");
  return { ca, hostnames, ...(await issueCertificate(ca, hostnames)) };
}

export const certificateProvider: dynamic.ResourceProvider<CertificateInputs, CertificateOutputs> = {
  create: async (inputs) => ({ id: "server", outs: await issue(inputs) }),
  diff: async (_id, olds, news) => ({ changes: inputsChanged<CertificateInputs>(olds, news, ["ca"]) }),
  update: async (_id, _olds, news) => ({ outs: await issue(news) }),
};
