// Prints the resources that default clusters declare on one platform, under Pulumi's mocks.
const pulumi = require("@pulumi/pulumi");

const kind = process.argv[2];
const vpcId = "vpc-0123456789abcdef0";
const subnetIds = ["a", "b", "c"].map((zone) => `subnet-0123456789abcdef${zone}`);
const ARGS = { aws: { vpcId, subnetIds, region: "eu-west-1" } };
const LOOKUPS = {
  getSubnet: ({ id }) => ({ id, vpcId, availabilityZone: id, cidrBlock: "10.0.0.0/24" }),
  getVpc: ({ id }) => ({
    id,
    cidrBlock: "10.0.0.0/16",
    cidrBlockAssociations: [{ cidrBlock: "10.0.0.0/16" }],
  }),
  getInstanceType: (args) => ({ ...args, supportedArchitectures: ["x86_64"] }),
  getInstanceTypeOfferings: () => ({ locations: subnetIds }),
  getRegion: () => ({ name: "eu-west-1", region: "eu-west-1" }),
  getPartition: () => ({ partition: "aws", dnsSuffix: "amazonaws.com" }),
  getCallerIdentity: () => ({ accountId: "123456789012" }),
};
const declared = [];
const revealed = (value) =>
  JSON.parse(JSON.stringify(value), (_, item) => (pulumi.runtime.isRpcSecret(item) ? item.value : item));

pulumi.runtime.setMocks({
  call: ({ token, inputs }) => LOOKUPS[token.split(":").at(-1)]?.(inputs) ?? inputs,
  async newResource({ type, name, inputs }) {
    const id = `${name}-id`;
    declared.push({ type, name, id, props: inputs });
    const own =
      /^pulumi-nodejs:dynamic\/quorum:(Identity|Authority|AdminToken|GossipKey|Certificate|Seed)$/.exec(
        type,
      )?.[1];
    const made =
      own && (await require("../../dist/components/provider").provider(own).create(revealed(inputs)));
    return made
      ? { id: made.id, state: made.outs }
      : { id, state: { arn: id, name, dnsName: "lb.example.com", latestVersion: 1, members: [], ...inputs } };
  },
});

pulumi.runtime
  .runInPulumiStack(async () => {
    const { ConsulCluster, NodePool, NomadCluster, SearchCluster } = require("../../dist/components");
    const platform = require(`../../dist/components/platforms/${kind}`)[kind](ARGS[kind]);
    const consul = new ConsulCluster("consul", { platform, version: "1.21.4+ent", license: "text" });
    const nomad = new NomadCluster("nomad", { platform, version: "1.10.5", consul });
    const workers = kind === "kubernetes" ? { consul } : { nomad };
    new NodePool("workers", { platform, ...workers });
    new NodePool("staging", { platform, ...workers, adminPartition: "staging" });
    const other = require(`../../dist/components/platforms/${kind}`)[kind](ARGS[kind]);
    new ConsulCluster("community", { platform: other, version: "1.21.4" });
    new NomadCluster("alone", { platform: other, version: "1.10.5" });
    new SearchCluster("opensearch", { platform, product: "opensearch", version: "3.5.0" });
    new SearchCluster("elasticsearch", { platform: other, product: "elasticsearch", version: "9.1.4" });
  })
  .then(() =>
    process.on("exit", () => require("node:fs").writeFileSync(process.argv[3], JSON.stringify(declared))),
  );
