/** What AWS says about the subnets, the instance types and the image, checked before anything uses them. */
import * as aws from "@pulumi/aws";
import * as pulumi from "@pulumi/pulumi";
import { refuseLate } from "../../../declare/refusals";
import { lookUp, type Scope } from "./scope";
import { checkWayOut } from "./way-out";

export interface Image {
  id: string;
  rootDevice: string;
  /** As release archives name it. */
  architecture: "amd64" | "arm64";
  /** The first of the types that run it. */
  instanceType: string;
}

/** The subnet in each zone. */
export type Subnets = Record<string, string>;

/** The types that instances may have, and the argument that names them. */
function instanceTypes({ role, settings }: Scope): pulumi.Output<{ argument: string; types: string[] }> {
  return pulumi
    .all([settings.instanceType, settings.workers])
    .apply(([only, { instanceTypes: types }]) =>
      role === "workers" && types.length > 0
        ? { argument: "workers.instanceTypes", types }
        : { argument: "instanceType", types: [only] },
    );
}

function findSubnets(scope: Scope): pulumi.Output<Subnets> {
  const { settings, cluster } = scope;
  return lookUp(scope, pulumi.all([settings.subnetIds, settings.vpcId]), async ([ids, vpcId], options) => {
    const subnets = await Promise.all(ids.map((id) => aws.ec2.getSubnet({ id }, options)));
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
    return Object.fromEntries(subnets.map(({ availabilityZone, id }) => [availabilityZone, id]));
  });
}

/** Gives what to refuse. Servers do without a zone while three others remain, and workers while one does. */
function checkOfferings(scope: Scope, found: pulumi.Output<Subnets>): pulumi.Output<string[]> {
  const { cluster, role } = scope;
  return lookUp(
    scope,
    pulumi.all([found, instanceTypes(scope)]),
    async ([subnets, { argument, types }], options) => {
      const query = {
        locationType: "availability-zone",
        filters: [{ name: "instance-type", values: types }],
      };
      const { locations } = await aws.ec2.getInstanceTypeOfferings(query, options);
      const zones = Object.keys(subnets);
      const lacking = zones.filter((zone) => !locations.includes(zone));
      if (lacking.length === 0) return [];
      const where = lacking.map((zone) => `${zone} (${subnets[zone]})`).join(", ");
      const problem = `${argument} is ${types.join(", ")}, which EC2 does not offer in ${where}; use another type, or other subnets`;
      if (zones.length - lacking.length < (role === "servers" ? 3 : 1)) return [problem];
      void pulumi.log.warn(problem, cluster.parent);
      return [];
    },
  );
}

export function checkedSubnets(scope: Scope): pulumi.Output<Subnets> {
  const found = findSubnets(scope);
  return pulumi
    .all([found, checkOfferings(scope, found), checkWayOut(scope, found)])
    .apply(([subnets, lacking, closed]) =>
      refuseLate([...lacking, ...closed], scope.cluster.parent).then(() => subnets),
    );
}

/** In the order of `subnetIds`. */
export function idsOf(subnets: pulumi.Output<Subnets>): pulumi.Output<string[]> {
  return subnets.apply((byZone) => Object.values(byZone).toSorted());
}

/** EC2 resolves the default image at each launch, so a new release of it changes nothing here. */
export function checkedImage(scope: Scope): pulumi.Output<Image> {
  const { settings, cluster } = scope;
  return lookUp(
    scope,
    pulumi.all([instanceTypes(scope), settings.imageId]),
    async ([{ argument, types }, id], options) => {
      const found = await Promise.all(
        types.map((instanceType) => aws.ec2.getInstanceType({ instanceType }, options)),
      );
      const arm = types.filter((_, index) => found[index]?.supportedArchitectures.includes("arm64"));
      const mixed = `${argument} has Arm types (${arm.join(", ")}) beside x86 ones, but a pool has one image; keep one kind`;
      await refuseLate(arm.length > 0 && arm.length < types.length ? [mixed] : [], cluster.parent);
      const processor = arm.length > 0 ? "arm64" : "x86_64";
      const machine = {
        architecture: arm.length > 0 ? "arm64" : "amd64",
        instanceType: types[0] ?? "",
      } as const;
      if (id === undefined) {
        const latest = `/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-${processor}`;
        return { id: `resolve:ssm:${latest}`, rootDevice: "/dev/xvda", ...machine };
      }
      const query = { filters: [{ name: "image-id", values: [id] }], includeDeprecated: true };
      const image = await aws.ec2.getAmi(query, options);
      const problem =
        `imageId is ${id}, an ${image.architecture} image, but ${argument} ${machine.instanceType} is ${processor}; ` +
        "change one of them";
      await refuseLate(image.architecture === processor ? [] : [problem], cluster.parent);
      return { id, rootDevice: image.rootDeviceName, ...machine };
    },
  );
}
