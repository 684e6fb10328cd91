/** Providers of @pulumi/consul for a cluster. That package is loaded only for a program that asks for one. */
import type * as consul from "@pulumi/consul";
import * as pulumi from "@pulumi/pulumi";
import { refuse } from "../declare/refusals";
import type { ClusterConnection } from "./connection";

/** `user` names what needs it. */
export function loadConsulSdk(user: string, component: pulumi.Resource): typeof consul {
  try {
    require.resolve("@pulumi/consul");
  } catch {
    refuse(
      [`${user} needs @pulumi/consul, which is not installed; run npm install @pulumi/consul`],
      component,
    );
  }
  return require("@pulumi/consul");
}

export function declareProvider(
  sdk: typeof consul,
  name: string,
  connection: pulumi.Output<ClusterConnection>,
  parent: pulumi.Resource,
): consul.Provider {
  const { address, caCertificate, wiring } = pulumi.unsecret(connection);
  const url = address.apply((text) => new URL(text));
  return new sdk.Provider(
    `${name}-provider`,
    {
      address: url.host,
      scheme: url.apply(({ protocol }) => protocol.slice(0, -1)),
      datacenter: wiring.facts.apply(({ fixed }) => fixed.datacenter),
      caPem: caCertificate.apply((pem) => pem || undefined),
      token: connection.apply(({ token }) => token || undefined),
    },
    { parent },
  );
}
