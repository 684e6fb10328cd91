/** The rollout's AWS clients. */
import type { Credentials } from "../layout";
import { watched } from "./failures";
import {
  AutoScaling,
  EC2,
  ElasticLoadBalancingV2,
  fromNodeProviderChain,
  fromTemporaryCredentials,
  SSM,
} from "./sdk";

export interface Clients {
  autoScaling: AutoScaling;
  ec2: EC2;
  balancing: ElasticLoadBalancingV2;
  ssm: SSM;
}

/** What every client is made with. */
export function clientOptions({ region, profile, roleArn }: Credentials): object {
  const own = fromNodeProviderChain({ profile, clientConfig: { region } });
  return {
    region,
    profile,
    credentials: roleArn
      ? fromTemporaryCredentials({
          masterCredentials: own,
          params: { RoleArn: roleArn, RoleSessionName: "pulumi-quorum" },
          clientConfig: { region, profile },
        })
      : own,
    // Limits are shared by the whole account, so throttling can last. The SDK backs off between attempts.
    maxAttempts: 8,
    requestHandler: { connectionTimeout: 10_000, socketTimeout: 60_000 },
  };
}

export function createClients(credentials: Credentials): Clients {
  const options = clientOptions(credentials);
  return {
    autoScaling: watched(new AutoScaling(options)),
    ec2: watched(new EC2(options)),
    balancing: watched(new ElasticLoadBalancingV2(options)),
    ssm: watched(new SSM(options)),
  };
}

/** For `catch`: these errors give `undefined`, and any other is thrown on. */
export function tolerate(...names: string[]): (error: Error) => undefined {
  return (error) => {
    if (names.includes(error.name) || names.includes(Object(error.cause).name)) return undefined;
    throw error;
  };
}
