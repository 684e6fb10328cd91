/** What AWS says about the subnets, the instance type and the image, checked before anything uses them. */
import * as aws from "@pulumi/aws";
import * as pulumi from "@pulumi/pulumi";
import { refuseLate } from "../../../declare/refusals";
import type { Scope } from "./scope";

export interface Image {
  id: string;
  rootDevice: string;
  /** As release archives name it. */
  architecture: "amd64" | "arm64";
}

/** No `dependsOn`: a lookup that waited for the guard would be skipped at preview. */
function lookupOptions({ opts }: Scope): pulumi.InvokeOptions {
  return { parent: opts.parent, provider: opts.provider };
}

export function checkedSubnets(scope: Scope): pulumi.Output<string[]> {
  const { settings, cluster } = scope;
  const found = settings.subnetIds.apply((ids) =>
    pulumi.all(ids.map((id) => aws.ec2.getSubnetOutput({ id }, lookupOptions(scope)))),
  );
  return pulumi.all([found, settings.vpcId]).apply(async ([subnets, vpcId]) => {
    const problems = subnets.flatMap((subnet) => {
      const first = subnets.find((other) => other.availabilityZone === subnet.availabilityZone);
      if (subnet.vpcId !== vpcId) {
        return [`subnetIds has ${subnet.id}, which is in ${subnet.vpcId}; use subnets of ${vpcId}`];
      }
      return first === subnet
        ? []
        : [
            `subnetIds has ${first?.id} and ${subnet.id}, both in ${subnet.availabilityZone}; keep one of them`,
          ];
    });
    await refuseLate(problems, cluster.parent);
    if (subnets.length < 3 && scope.role === "servers") {
      void pulumi.log.warn(
        "subnetIds covers fewer than three zones, so the loss of one can cost quorum; add subnets in other zones",
        cluster.parent,
      );
    }
    return subnets.map((subnet) => subnet.id);
  });
}

/** EC2 resolves the default image at each launch, so a new release of it changes nothing here. */
export function checkedImage(scope: Scope): pulumi.Output<Image> {
  const { settings, cluster } = scope;
  const type = aws.ec2.getInstanceTypeOutput({ instanceType: settings.instanceType }, lookupOptions(scope));
  return pulumi.all([type, settings.imageId]).apply(([{ instanceType, supportedArchitectures }, id]) => {
    const processor = supportedArchitectures.includes("arm64") ? "arm64" : "x86_64";
    const architecture: Image["architecture"] = processor === "arm64" ? "arm64" : "amd64";
    if (id === undefined) {
      const latest = `/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-${processor}`;
      return pulumi.output({ id: `resolve:ssm:${latest}`, rootDevice: "/dev/xvda", architecture });
    }
    const query = { filters: [{ name: "image-id", values: [id] }], includeDeprecated: true };
    return aws.ec2.getAmiOutput(query, lookupOptions(scope)).apply(async (image) => {
      const problem =
        `imageId is ${id}, an ${image.architecture} image, but instanceType ${instanceType} is ${processor}; ` +
        "change one of them";
      await refuseLate(image.architecture === processor ? [] : [problem], cluster.parent);
      return { id, rootDevice: image.rootDeviceName, architecture };
    });
  });
}
