/** The `aws` stack: Consul and Nomad servers in a VPC that you name. */
import * as pulumi from "@pulumi/pulumi";
import { aws, type AwsArgs } from "../components/platforms/aws";
import { declareClusters } from "./clusters";

export function program(): Record<string, unknown> {
  const config = new pulumi.Config();
  // A list may be a YAML list, which arrives as JSON, or text with commas, which the platform reads itself.
  const list = (key: string): unknown =>
    config.get(key)?.trim().startsWith("[") ? config.getObject(key) : config.get(key);
  const args = {
    vpcId: config.require("vpcId"),
    subnetIds: list("subnetIds"),
    callers: list("callers"),
    roleArn: config.get("roleArn"),
    instanceType: config.get("instanceType"),
    imageId: config.get("imageId"),
    access: config.get("access"),
    dataVolume: config.getObject("dataVolume"),
  };
  return declareClusters(aws(args as AwsArgs), { consul: "1.21.4", nomad: "1.11.3" });
}
