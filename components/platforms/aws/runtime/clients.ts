/** The rollout's AWS clients. */
import { CLUSTER_TAG, type Credentials, type Place } from "../layout";
import { watched } from "./failures";
import { Identity } from "./identity";
import { AutoScaling, EC2, ElasticLoadBalancingV2, KMS, S3, SSM } from "./sdk";
import { type Service, transport } from "./transport";

export interface Tag {
  Key: string;
  Value: string;
}

export interface Clients {
  identity: Identity;
  autoScaling: AutoScaling;
  ec2: EC2;
  balancing: ElasticLoadBalancingV2;
  kms: KMS;
  s3: S3;
  /** For parameters. It shares no rate limit with `commands`, so that no crowd of those holds up the lease. */
  ssm: SSM;
  commands: SSM;
  close(): void;
}

/** With `paced`, commands slow down by themselves once AWS throttles them. */
export function createClients(place: Credentials, paced: boolean = false): Clients {
  const identity = new Identity(place);
  const options = (service: Service): object => ({
    ...transport(place, service),
    credentials: identity.credentials,
  });
  const clients = {
    autoScaling: watched(new AutoScaling(options("autoscaling"))),
    ec2: watched(new EC2(options("ec2"))),
    balancing: watched(new ElasticLoadBalancingV2(options("elbv2"))),
    kms: watched(new KMS(options("kms"))),
    s3: watched(new S3({ ...options("s3"), followRegionRedirects: true })),
    ssm: watched(new SSM(options("ssm"))),
    commands: watched(new SSM({ ...options("ssm"), ...(paced && { retryMode: "adaptive" }) })),
  };
  return { ...clients, identity, close: () => Object.values(clients).forEach((client) => client.destroy()) };
}

/** The tags for what the rollout creates. */
export function tagList(
  { tags, group }: Pick<Place, "tags" | "group">,
  further: Record<string, string> = {},
): Tag[] {
  return Object.entries({ ...tags, [CLUSTER_TAG]: group, ...further }).map(([Key, Value]) => ({
    Key,
    Value,
  }));
}

export function tagOf({ Tags = [] }: { Tags?: Partial<Tag>[] }, key: string): string {
  return Tags.find(({ Key }) => Key === key)?.Value ?? "";
}

/** For `catch`: these errors give `undefined`, and any other is thrown on. */
export function tolerate(...names: string[]): (error: Error) => undefined {
  return (error) => {
    if (names.includes(error.name) || names.includes(Object(error.cause).name)) return undefined;
    throw error;
  };
}
