// Declares components from a list. An argument "@name" stands for an earlier one, "@name.connection" for its
// output, and "@stack/name" for the connection that another stack exports.
const pulumi = require("@pulumi/pulumi");
const quorum = require("pulumi-quorum");

const OUTPUTS =
  "address members token tokens caCertificate certificateExpiry connection name workers constraint nodePool adminPartition agentAddress snapshotLocation".split(
    " ",
  );

module.exports = ({ kind = "local", platform: common, components, keys }) => {
  const made = {};
  const stacks = {};
  const resolve = (value) => {
    if (Array.isArray(value)) return value.map(resolve);
    if (value && typeof value === "object")
      return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, resolve(item)]));
    if (typeof value !== "string" || !value.startsWith("@")) return value;
    const [stack, exported] = value.slice(1).split("/");
    if (exported) {
      stacks[stack] ??= new pulumi.StackReference(`organization/test/${stack}`);
      return stacks[stack].requireOutput(exported).apply(({ connection }) => connection);
    }
    const [name, output] = stack.split(".");
    return output ? made[name][output] : made[name];
  };
  for (const [name, { type, platform, ...given }] of Object.entries(components)) {
    const args = resolve(given);
    if (type !== "AdminPartition")
      args.platform = require(`pulumi-quorum/${kind}`)[kind]({ ...common, ...platform });
    made[name] = new quorum[type](name, args);
  }
  if (keys) {
    const { AclPolicy } = require("@pulumi/consul");
    void new AclPolicy("declared", { name: "declared", rules: keys }, { provider: made.consul.provider });
  }
  const outputsOf = (component) => Object.fromEntries(OUTPUTS.map((key) => [key, component[key]]));
  return Object.fromEntries(Object.entries(made).map(([name, component]) => [name, outputsOf(component)]));
};
