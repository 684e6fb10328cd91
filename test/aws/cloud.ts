/** The emulated cloud, as a test sees it. */
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { AutoScaling } from "@aws-sdk/client-auto-scaling";
import { EC2 } from "@aws-sdk/client-ec2";
import { S3 } from "@aws-sdk/client-s3";
import { SSM } from "@aws-sdk/client-ssm";

if (!process.env.CLOUD_DIR) throw new Error("these tests need the emulated cloud; run npm run test:aws");

export const network: {
  vpcId: string;
  subnetIds: string[];
  /** By the letter of its zone. Zone e lacks most instance types, and f has no way out. */
  subnets: Record<"a" | "b" | "c" | "d" | "e" | "f", string>;
  images: Record<"baked" | "jqless" | "unbootable" | "sleepy" | "hollow", string>;
} = JSON.parse(readFileSync(join(process.env.CLOUD_DIR, "network.json"), "utf8"));

/** The address that tests call members from. */
export const OWN_ADDRESS = "10.77.0.1";

/** Calls with this key see the cloud as it is, with no lag or paging. */
const credentials = { accessKeyId: "truthful", secretAccessKey: "unused" };
export const ec2 = new EC2({ credentials });
export const autoScaling = new AutoScaling({ credentials });
export const s3 = new S3({ credentials });
export const ssm = new SSM({ credentials });

async function harness(path: string, body: object = {}) {
  const url = `${process.env.AWS_ENDPOINT_URL}/harness/${path}`;
  const reply = await fetch(url, { method: "POST", body: JSON.stringify(body) });
  if (!reply.ok) throw new Error(await reply.text());
  return reply.json();
}

/** Calls what the tests have no client for, as `aws SERVICE OPERATION` would. */
export const cli = (service: string, operation: string, request: object): Promise<any> =>
  harness(`cli/${service}/${operation}?key=truthful`, request);

/** Gives an instance the notice of a Spot interruption. */
export const interrupt = (id: string) => harness("interrupt", { id });

/** The number of calls to each `service:Action` by an access key or by `role/NAME`. The provider's end in ` provider`. */
export const callsBy = (key: string): Promise<Record<string, number>> => harness("calls", { key });

/** Runs `work` while the calls of this access key meet a fault. */
export async function withFault<Result>(
  key: string,
  fault:
    | { actions: string; code: string; status: number }
    | { account: string }
    | { staleReads: true }
    | { full: string[] }
    | { stillborn: string },
  work: () => Promise<Result>,
) {
  await harness("fault", { key, fault });
  return work().finally(() => harness("fault", { key }));
}

/**
 * The access key of the clients that a test's own process makes from the environment. Test files run side by
 * side, so each has its own: one's faults and counts of calls must not reach another.
 */
export const OWN_KEY = `tests-${randomUUID()}`;
process.env.AWS_ACCESS_KEY_ID = OWN_KEY;

/** What Run Command has kept. */
export const commandHistory = (): Promise<
  { InstanceId: string; Text: string; StandardOutputContent?: string }[]
> => harness("commands");

/** The path, from outside, of a file below an instance's /etc, /var/lib or /var/log. */
export const onDisk = (id: string, path: string) => join(process.env.CLOUD_DIR!, "instances", id, path);

export const isCore = process.env.QUORUM_SUITE === "core";
