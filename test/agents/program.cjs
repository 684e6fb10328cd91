// Declares components from a list. An argument "@name" stands for an earlier one, "@name.connection" for its
// output, and "@stack/name" for the connection that another stack exports. A component is named by its key, or
// by `as`; `under` gives it a parent, and `aliased` says that it once had its key as its name and no parent.
// `on` names a kind of platform other than the common one.
const { createRequire } = require("node:module");

const OUTPUTS =
  "address members token tokens caCertificate certificateExpiry connection name workers constraint nodePool adminPartition agentAddress snapshotLocation".split(
    " ",
  );

module.exports = ({ kind = "local", platform: common, components, keys, installed }) => {
  const load = installed ? createRequire(`${process.cwd()}/`) : require;
  const [pulumi, quorum] = [load("@pulumi/pulumi"), load("pulumi-quorum")];
  const parents = {};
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
  for (const [name, { type, platform, on, as, under, aliased, ...given }] of Object.entries(components)) {
    const args = resolve(given);
    if (!["AdminPartition", "NodePoolGrant"].includes(type))
      args.platform = load(`pulumi-quorum/${on ?? kind}`)[on ?? kind]({ ...(!on && common), ...platform });
    const parent = under && (parents[under] ??= new pulumi.ComponentResource("test:index:Group", under));
    const aliases = aliased ? [{ name, parent: pulumi.rootStackResource }] : [];
    made[name] = new quorum[type](as ?? name, args, { parent, aliases });
  }
  if (keys) {
    const { AclPolicy } = require("@pulumi/consul");
    void new AclPolicy("declared", { name: "declared", rules: keys }, { provider: made.consul.provider });
  }
  const outputsOf = (component) => Object.fromEntries(OUTPUTS.map((key) => [key, component[key]]));
  return Object.fromEntries(Object.entries(made).map(([name, component]) => [name, outputsOf(component)]));
};
