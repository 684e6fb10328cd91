/** `npm run try:aws -- vpcId=… subnetIds=… [key=value ...]`: deploys the `aws` stack, tries it hard, and destroys it. */
import { randomUUID } from "node:crypto";
import execa from "execa";
import { createClients } from "../components/platforms/aws/runtime/clients";
import { describeGroup } from "../components/platforms/aws/runtime/listing";
import type { Location } from "../components/platforms/aws/layout";
import type { RolloutOutputs } from "../components/resources/rollout";
import { withGateway } from "../components/rollout/gateway";
import { eventually } from "../components/rollout/retry";
import { runtime } from "../components/runtime";
import { callThrough } from "../components/systems/hashicorp/api";
import { prepare, ROOT, run } from "./workspace";

const STACK = "aws-trial";

const USAGE = `This makes six instances, two load balancers and their disks in your AWS account, for one to two hours.
Usage: npm run try:aws -- vpcId=vpc-… subnetIds=subnet-…,subnet-…,subnet-… [aws:region=eu-west-1] [key=value ...]
Any config key of the aws stack may follow. To clean up after a run that was killed: npm run try:aws -- destroy`;

/** Nothing that the trial makes is worth keeping. */
const OWN_SETTINGS = ["platform=aws", "deleteData=true", "deletionProtection=false", "dataVolume={}"];

/** How long a cluster may take to come back by itself. */
const RETURN_MS = 1_200_000;

function pulumi(...args: string[]): execa.ExecaChildProcess {
  return execa("pulumi", [...args, "--stack", STACK], { cwd: ROOT });
}

async function operate(...args: string[]): Promise<void> {
  const flags = ["--non-interactive", "--suppress-progress", "--suppress-outputs", "--stack", STACK];
  await execa("pulumi", [...args, ...flags], { cwd: ROOT, stdio: "inherit" });
}

/** The clusters, as their rollouts last saw them. */
async function clusters(): Promise<RolloutOutputs[]> {
  const { stdout } = await pulumi("stack", "export", "--show-secrets");
  const reveal = (_: string, value: { plaintext?: string } | null): unknown =>
    value?.plaintext === undefined ? value : JSON.parse(value.plaintext, reveal);
  const resources: { type: string; outputs: RolloutOutputs }[] = JSON.parse(stdout, reveal).deployment
    .resources;
  return resources.filter(({ type }) => type.endsWith(":Rollout")).map(({ outputs }) => outputs);
}

/** Writes a mark, or reads it. Calls go by the rollout's own route, so this machine needs none into the VPC. */
function mark(cluster: RolloutOutputs, method: "PUT" | "GET", name: string): Promise<unknown> {
  const { system, access } = cluster;
  const path = system === "consul" ? `/v1/kv/${name}` : `/v1/namespace/${name}`;
  return withGateway(runtime.gateway, cluster, (gateway) =>
    callThrough(
      gateway.request,
      system,
      `X-${system}-Token`,
      access.secrets.token,
    )(method, path, {
      body: method === "PUT" ? { Name: name } : undefined,
    }),
  );
}

async function terminateAll({ location }: RolloutOutputs): Promise<void> {
  const place = location as unknown as Location;
  const clients = createClients(place);
  for (const { InstanceId } of (await describeGroup(clients, place.group))?.Instances ?? [])
    await clients.autoScaling.terminateInstanceInAutoScalingGroup({
      InstanceId,
      ShouldDecrementDesiredCapacity: false,
    });
  clients.close();
}

function namesOf(all: RolloutOutputs[]): string[] {
  return all.flatMap(({ members }) => members.map(({ name }) => name));
}

async function check(title: string, work: () => Promise<unknown>): Promise<void> {
  console.log(`== ${title}`);
  const start = Date.now();
  await work();
  console.log(`ok: ${title} (${Math.round((Date.now() - start) / 1000)} s)`);
}

async function trial(): Promise<void> {
  const name = `trial-${randomUUID()}`;
  const each = async (work: (cluster: RolloutOutputs) => Promise<unknown>): Promise<unknown> =>
    Promise.all((await clusters()).map(work));
  await check("both clusters form and take a write", async () => {
    await operate("up", "--yes");
    await each((cluster) => mark(cluster, "PUT", name));
  });
  await check("a refresh and a preview find no change", async () => {
    await operate("refresh", "--yes");
    await operate("preview", "--expect-no-changes");
  });
  await check("a rollout replaces every member and keeps the write", async () => {
    const before = namesOf(await clusters());
    await pulumi("config", "set", "restart", name);
    await operate("up", "--yes");
    const kept = namesOf(await clusters()).filter((member) => before.includes(member));
    if (kept.length > 0) throw new Error(`${kept.join(", ")} should have been replaced`);
    await each((cluster) => mark(cluster, "GET", name));
  });
  await check("the clusters return by themselves after every instance is terminated", async () => {
    await each(terminateAll);
    await each((cluster) =>
      eventually(
        `${cluster.label} to return`,
        () => mark(cluster, "GET", name).catch(() => undefined),
        RETURN_MS,
        15_000,
      ),
    );
  });
}

async function destroy(): Promise<void> {
  await check("destroy", () => operate("destroy", "--yes"));
  await pulumi("stack", "rm", "--yes");
}

run(async () => {
  const words = process.argv.slice(2);
  const given = (key: string): boolean => words.some((word) => word.startsWith(`${key}=`));
  const cleaning = words.join() === "destroy";
  if (!cleaning && !(given("vpcId") && given("subnetIds") && words.every((word) => word.includes("="))))
    throw new Error(USAGE);
  await prepare();
  if (cleaning) return destroy();
  await pulumi("stack", "init", "--no-select").catch(() => {
    throw new Error("An earlier trial is still there. End it first: npm run try:aws -- destroy");
  });
  await pulumi("config", "set-all", ...[...words, ...OWN_SETTINGS].flatMap((word) => ["--plaintext", word]));
  await trial().finally(destroy);
  console.log(
    "The trial passed. Each cluster's KMS key is scheduled for deletion, and nothing else is left.",
  );
});
