// A program for the real engine. A component needs no plugin, so one with a chart's type stands for the chart.
const pulumi = require("@pulumi/pulumi");
const { ConsulCluster } = require("../../dist/components");
const { local } = require("../../dist/components/platforms/local");

const provider = { create: async () => ({ id: "made", outs: { image: "hashicorp/consul:1.21.4" } }) };

class Chart extends pulumi.ComponentResource {
  constructor(name, values) {
    super("kubernetes:helm.sh/v4:Chart", name, { chart: "consul", values });
    new pulumi.dynamic.Resource(provider, `${name}-child`, {}, { parent: this });
  }
}

module.exports = ({ values, lateImage, cluster }) => {
  if (cluster) return void new ConsulCluster("consul", { platform: local(), ...cluster });
  if (lateImage)
    values.global.image = new pulumi.dynamic.Resource(provider, "build", { image: undefined }).image;
  values.server.extraConfig = pulumi.secret(values.server.extraConfig ?? "{}");
  new Chart("mesh", values);
};
