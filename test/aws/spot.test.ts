/** Nomad workers of mixed types on Spot. */
import { join } from "node:path";
import { expect, test } from "vitest";
import { runScript } from "../../components/platforms/aws/runtime/run-command";
import { nomad, pool } from "../agents/site";
import { TestStack } from "../support/stack";
import { autoScaling, ec2, interrupt, isCore, network, OWN_ADDRESS, ssm } from "./cloud";
import { expectPermitted, idOf } from "./deployment";
import { caller, NOMAD_CLIENT } from "./workers";

/** It says whether it got a token from instance metadata, and then stays. */
const PROBE = `if curl -fs -m 5 -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 60' http://10.77.0.2/latest/api/token >/dev/null
then echo open; else echo closed; fi; exec sleep infinity`;

test.skipIf(isCore)(
  "a job cannot reach the role, and moves on the notice of an interruption",
  async (context) => {
    const stack = await TestStack.create(join(__dirname, "../agents/program.cjs"), {
      AWS_ACCESS_KEY_ID: "spot",
    });
    context.onTestFinished(() => stack.dispose(), 600_000);
    const { vpcId, subnetIds, images } = network;
    const platform = { vpcId, subnetIds, callers: [OWN_ADDRESS], imageId: images.baked };
    const args = (workers: object, restart = 0) => ({
      kind: "aws",
      platform,
      components: {
        nomad: nomad({ version: "1.11.3", deletionProtection: false, stepTimeoutSec: 400 }),
        workers: pool({
          nomad: "@nomad",
          size: 2,
          restart,
          nomadConfig: NOMAD_CLIENT,
          platform: { workers },
        }),
      },
    });
    const mixed = { instanceTypes: "m6i.large, m6a.large", spot: true };
    const { outputs } = await stack.up(args(mixed));
    const ids = outputs.workers.workers.map(idOf);
    const instances = (await ec2.describeInstances({ InstanceIds: ids })).Reservations!.flatMap(
      ({ Instances }) => Instances!,
    );
    expect(instances.map(({ InstanceType }) => InstanceType).toSorted()).toEqual(["m6a.large", "m6i.large"]);
    expect(
      instances.map(({ BlockDeviceMappings }) => BlockDeviceMappings![0].Ebs!.DeleteOnTermination),
    ).toEqual([true, true]);

    const scheduler = caller(outputs.nomad);
    const task = {
      Name: "probe",
      Driver: "raw_exec",
      Config: { command: "/bin/sh", args: ["-c", PROBE] },
      Resources: { CPU: 50, MemoryMB: 32 },
    };
    await scheduler("PUT", "/v1/jobs", {
      Job: { ID: "probe", Datacenters: ["dc1"], TaskGroups: [{ Name: "probe", Tasks: [task] }] },
    });
    const running = async (): Promise<string[]> =>
      (await scheduler("GET", "/v1/job/probe/allocations"))
        .filter(({ ClientStatus }: any) => ClientStatus === "running")
        .map(({ NodeName }: any) => idOf({ name: NodeName }));
    await expect.poll(running, { timeout: 60_000 }).toHaveLength(1);
    const [first] = await running();
    const shell = (script: string) => runScript(ssm, first, script, 30_000);
    await expect
      .poll(() => shell("cat /var/lib/nomad/*/alloc/*/alloc/logs/probe.stdout.0"), { timeout: 30_000 })
      .toBe("closed\n");
    expect(await shell(PROBE.replace("exec sleep infinity", ""))).toBe("open\n");
    // What a chroot would get.
    expect(await shell("grep -rl 'PRIVATE KEY' /etc/pulumi-quorum; true")).toBe("");

    await interrupt(first);
    await expect
      .poll(running, { timeout: 60_000, interval: 1000 })
      .toEqual(ids.filter((id: string) => id !== first));
    await ec2.terminateInstances({ InstanceIds: [first] });

    const refused = await stack.run("preview", args({ ...mixed, spot: false }));
    expect([refused.ok, refused.text]).toEqual([
      false,
      expect.stringContaining('workers.spot goes from "true" to "false"'),
    ]);
    const rolled = (await stack.up(args(mixed, 1))).outputs.workers.workers;
    expect(rolled.map(idOf).filter((id: string) => ids.includes(id))).toEqual([]);
    const AutoScalingGroupNames = [`quorum-${rolled[0].name.replace(/-i-\w+$/, "")}`];
    expect(
      (await autoScaling.describeAutoScalingGroups({ AutoScalingGroupNames })).AutoScalingGroups,
    ).toMatchObject([
      {
        DesiredCapacity: 2,
        MixedInstancesPolicy: { InstancesDistribution: { OnDemandPercentageAboveBaseCapacity: 0 } },
      },
    ]);
    expect((await stack.run("refresh")).ok).toBe(true);
    const { changes, text } = await stack.run("preview", args(mixed, 1), { options: { diff: true } });
    expect(Object.keys(changes!), text).toEqual(["same"]);
    await expectPermitted("spot");
  },
);
