// Runs each case of a JSON list under Pulumi's mocks, and prints what it declared or why it was refused.
const pulumi = require("@pulumi/pulumi");
const { setTimeout: sleep } = require("node:timers/promises");
const { fillLabel } = require("../../../dist/components/model/label");
const program = require("../../agents/program.cjs");

// A refusal inside `apply` also rejects every output that follows from it.
const seen = new WeakSet();
let problems = [];
function refused(error) {
  if (!seen.has(error)) problems.push(error.message);
  seen.add(error);
}
process.on("unhandledRejection", refused);
process.on("uncaughtException", refused);

const VPC = "vpc-0123456789abcdef0";
const LOOKUPS = {
  getSubnet: ({ id }) => ({ id, vpcId: VPC, availabilityZone: id }),
  getInstanceTypeOfferings: () => ({
    locations: ["a", "b", "c"].map((zone) => `subnet-0123456789abcdef${zone}`),
  }),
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
  NomadGrant: { token: "NARROW" },
  Rollout: { members: [] },
};

async function run(args) {
  problems = [];
  const result = { problems, resources: {} };
  await pulumi.runtime.setMocks(
    {
      call: ({ token, inputs }) => LOOKUPS[token.split(":").at(-1)]?.(inputs) ?? inputs,
      newResource({ type, name, inputs: given }) {
        const kind = type.split(":").at(-1);
        // As `check` does. `labels` are those in the state, by the resource's name.
        const label = args.labels?.[name] ?? plain(given).label;
        const keeps = ["Authority", "Guard", "PoolGuard", "Label"].includes(kind);
        const inputs = keeps ? { ...fillLabel(given, label), label } : given;
        result.resources[`${kind} ${name}`] = plain({ ...inputs, __provider: undefined });
        return {
          id: "0123abcd",
          state: {
            arn: name.replace("Renamed_", ""),
            dnsName: "lb",
            latestVersion: 1,
            version: 1,
            status: { loadBalancer: { ingress: [{ hostname: "join.example.net" }] } },
            ...inputs,
            ...OUTPUTS[kind],
          },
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
