/** The certificate that all servers of a cluster, or all agents of a pool, share, so that a resize issues nothing. */
import type { dynamic } from "@pulumi/pulumi";
import type { KeyPair } from "../model/credentials";
import { dayOf, expiryOf, isDue } from "../model/expiry";
import { outputFor } from "../rollout/output";
import { inputsChanged, isKnown } from "./props";

export interface CertificateInputs {
  /** Without it, the outputs are empty. */
  ca?: KeyPair;
  hostnames: string[];
  /** They follow a certificate that is issued now. A change to them is no reason for a new one. */
  bridges?: string;
}

export interface CertificateOutputs extends CertificateInputs, KeyPair {
  /** When it or its CA ends, whichever is sooner, in ISO 8601. */
  expiry: string;
}

async function issue({ ca, hostnames, bridges = "" }: CertificateInputs): Promise<CertificateOutputs> {
  if (!ca) return { hostnames, certificate: "", privateKey: "", expiry: "" };
  const { issueCertificate } = await import("./pki.js");
  const pair = await issueCertificate(ca, hostnames);
  const ends = [pair, ca].map(({ certificate }) => Number(expiryOf(certificate)));
  return {
    ca,
    hostnames,
    ...pair,
    certificate: pair.certificate + bridges,
    expiry: new Date(Math.min(...ends)).toISOString(),
  };
}

export const certificateProvider: dynamic.ResourceProvider<CertificateInputs, CertificateOutputs> = {
  create: async (inputs) => ({ id: "server", outs: await issue(inputs) }),
  update: async (_id, _olds, news) => ({ outs: await issue(news) }),
  async diff(_id, olds, { bridges: _, ...news }) {
    const { warn } = outputFor();
    const due = olds.certificate !== "" && isDue(olds.certificate);
    if (due) {
      const day = dayOf(expiryOf(olds.certificate));
      warn(
        `the certificate of ${olds.hostnames[0]} expires on ${day}, so this update renews it and rolls its holders`,
      );
    }
    if (news.ca && isKnown(news.ca) && isDue(news.ca.certificate)) {
      const day = dayOf(expiryOf(news.ca.certificate));
      warn(
        `the CA of ${olds.hostnames[0]} expires on ${day}; replace it with rotate.ca or, if it is your own, with a new ca`,
      );
    }
    return { changes: due || inputsChanged<CertificateInputs>(olds, news, ["ca"]) };
  },
};
