// Runs each case of a JSON list under Pulumi's mocks, and prints what it declared or why it was refused.
const pulumi = require("@pulumi/pulumi");
const { setTimeout: sleep } = require("node:timers/promises");
const program = require("../agents/program.cjs");

// A refusal inside `apply` also rejects every output that follows from it.
process.on("unhandledRejection", () => {});
process.on("uncaughtException", () => {});

const VPC = "vpc-0123456789abcdef0";
const LOOKUPS = {
  getSubnet: ({ id }) => ({ id, vpcId: VPC, availabilityZone: id }),
  getInstanceType: (args) => ({ ...args, supportedArchitectures: ["x86_64"] }),
};
const plain = (value) =>
  JSON.parse(JSON.stringify(value), (_, item) => (pulumi.runtime.isRpcSecret(item) ? item.value : item));
const CA = { certificate: "CA", privateKey: "CA KEY" };
const OUTPUTS = {
  Identity: { recoveryToken: "RECOVERY" },
  Authority: { ca: CA, certificate: "CA", earlier: [] },
  AdminToken: { keyring: { key: "TOKEN", retired: [] } },
  GossipKey: { keyring: { key: "GOSSIP", retired: [] } },
  Certificate: { certificate: "CERT", privateKey: "KEY" },
  Seed: { secret: "SEED" },
  Rollout: { members: [] },
};

async function run(args) {
  const result = { problems: [], resources: {} };
  await pulumi.runtime.setMocks(
    {
      call: ({ token, inputs }) => LOOKUPS[token.split(":").at(-1)]?.(inputs) ?? inputs,
      newResource({ type, name, inputs }) {
        const kind = type.split(":").at(-1);
        if (kind === "Refusal") result.problems.push(...inputs.problems);
        else result.resources[`${kind} ${name}`] = plain({ ...inputs, __provider: undefined });
        return {
          id: "0123abcd",
          state: { arn: name, dnsName: "lb", latestVersion: 1, version: 1, ...inputs, ...OUTPUTS[kind] },
        };
      },
    },
    "quorum",
    "test",
  );
  // A callback cannot travel as JSON.
  const { platform } = args.components.pool ?? {};
  if (platform?.variable) {
    const daemonSet = ({ spec }) => void (spec.template.spec.containers[0].env = [platform.variable]);
    args.components.pool.platform = { transform: { daemonSet } };
  }
  try {
    const outputs = program(args);
    // It settles once the last resource is declared, and otherwise only a refusal ends the case.
    let settled = false;
    pulumi.output(outputs).apply((value) => void ((settled = true), (result.outputs = value)));
    while (!settled && result.problems.length === 0) await sleep(5);
  } catch (error) {
    result.problems.push(error.message);
  }
  result.urns = [...pulumi.runtime.getMonitor().resources.keys()].toSorted();
  return result;
}

process.on("message", async (args) => process.send(await run(args)));
