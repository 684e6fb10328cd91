/** What a new instance is, and the revision that names it. */
import { posix } from "node:path";
import * as aws from "@pulumi/aws";
import * as pulumi from "@pulumi/pulumi";
import { gzipSync } from "fflate";
import { refuseLate } from "../../../declare/refusals";
import { digest } from "../../../model/digest";
import { archivePath, type Distribution } from "../../../model/profile";
import { ELASTIC_KEY, HASHICORP_KEY, HASHICORP_SITE, type SigningKey } from "../../../rollout/signing-keys";
import { keyLines } from "../instance/signature";
import type { Service, Source } from "../instance/service";
import { userData } from "../instance/user-data";
import { IN_USE, REVISION_TAG, VERSION_TAG, VOLUME_TAG } from "../layout";
import type { Stored } from "./bundles";
import { checkedImage, type Image } from "./lookups";
import { adjust, type Scope } from "./scope";

const MAX_USER_DATA_BYTES = 16_384;

const SIGNING_KEYS: Record<string, SigningKey> = {
  consul: HASHICORP_KEY,
  nomad: HASHICORP_KEY,
  elasticsearch: ELASTIC_KEY,
};

/**
 * Fields that do not make a running instance outdated. What matters in the user data is in the files'
 * fingerprint, so a release of this package that rewrites the script replaces nobody.
 */
const INERT = new Set(["userData", "name", "namePrefix", "description", "tags", "tagSpecifications"]);

/** A program that an instance runs. */
export interface Program {
  name: string;
  version: string;
  distribution?: Distribution;
}

export interface LaunchParts {
  bundles: Stored;
  programs: pulumi.Output<Program[]>;
  /** Gives the instance's services, from the source of each of `programs`. */
  services(sources: Source[]): pulumi.Output<Service[]>;
  fingerprint: pulumi.Output<string>;
  /** The value of `VERSION_TAG`. */
  version: pulumi.Output<string>;
  subnetIds: pulumi.Output<string[]>;
  securityGroupIds: pulumi.Input<pulumi.Input<string>[]>;
  instanceProfile: pulumi.Input<string>;
  /** Further arguments whose change replaces the instances. One that is unset leaves the revision as it was. */
  traits: Record<string, pulumi.Input<unknown>>;
}

export interface Launching {
  launchTemplate: aws.ec2.LaunchTemplate;
  revision: pulumi.Output<string>;
  /** Those of an instance's network interface, after the user's transform. */
  securityGroupIds: pulumi.Output<string[]>;
}

function encodedUserData(
  { cluster: { parent }, settings, group }: Scope,
  { programs, services, bundles }: LaunchParts,
  image: pulumi.Output<Image>,
): pulumi.Output<string> {
  // Apart from the rest, so that it is checked at a preview where the parameters' versions are unknown.
  const downloads = pulumi
    .all([programs, image, settings.checksums, settings.releasesUrl])
    .apply(([all, on, checksums, mirror]) =>
      Promise.all(
        all.map(async ({ name, version, distribution }) => {
          const path = distribution
            ? archivePath(distribution, version, "linux", on.architecture)
            : `${name}/${version}/${name}_${version}_linux_${on.architecture}.zip`;
          const [folder, archive] = [posix.dirname(path), posix.basename(path)];
          await refuseLate(
            checksums && !checksums[archive] ? [`checksums has no entry for ${archive}; add it`] : [],
            parent,
          );
          const releasesUrl = mirror ?? distribution?.site ?? HASHICORP_SITE;
          return { version, folder, archive, checksum: checksums?.[archive], releasesUrl };
        }),
      ),
    );
  const values = pulumi.output({
    group,
    region: settings.region,
    configVersion: bundles.nodes.configParameter.version,
    secretsVersion: bundles.nodes.secretsParameter.version,
    digest: bundles.digest,
  });
  const keys = pulumi.all([programs, settings.checksums]).apply(async ([all, pinned]) => {
    const makers = new Set(pinned ? [] : all.flatMap(({ name }) => SIGNING_KEYS[name] ?? []));
    return (await Promise.all([...makers].map(keyLines))).flat();
  });
  const units = pulumi
    .all([values, downloads])
    .apply(([known, releases]) => services(releases.map((release) => ({ ...known, ...release }))));
  return pulumi.all([units, keys]).apply(async ([all, lines]) => {
    const plain = Buffer.from(userData(all, lines));
    // cloud-init unpacks it. What fits stays readable.
    const script =
      plain.length > MAX_USER_DATA_BYTES ? Buffer.from(gzipSync(plain, { level: 9, mtime: 0 })) : plain;
    const problem = `user data takes ${script.length} bytes when compressed, past EC2's ${MAX_USER_DATA_BYTES}; shorten releasesUrl or env`;
    await refuseLate(script.length > MAX_USER_DATA_BYTES ? [problem] : [], parent);
    return script.toString("base64");
  });
}

/** What no running instance lacks enough to be replaced for it. It comes after the revision, and after the transform. */
function disposal(
  { role, settings }: Scope,
  args: aws.ec2.LaunchTemplateArgs,
  ownDisks: unknown,
): aws.ec2.LaunchTemplateArgs {
  // A group replaces a stopped instance at once, and the new one would be blank.
  if (role === "servers" && !settings.has.dataVolume) return { disableApiStop: true, ...args };
  if (args.blockDeviceMappings !== ownDisks) return args;
  const blockDeviceMappings = pulumi
    .output(args.blockDeviceMappings)
    .apply(([root, ...others] = []) => [
      { ...root, ebs: { ...root?.ebs, deleteOnTermination: "true" } },
      ...others,
    ]);
  return { ...args, blockDeviceMappings };
}

export function declareLaunchTemplate(scope: Scope, parts: LaunchParts): Launching {
  const { cluster, role, settings, group, tags } = scope;
  const { fingerprint, subnetIds, securityGroupIds, instanceProfile } = parts;
  const image = checkedImage(scope);
  const blockDeviceMappings = [
    {
      deviceName: image.rootDevice,
      ebs: {
        volumeType: "gp3",
        volumeSize: settings.volumeSizeGiB,
        encrypted: "true",
        kmsKeyId: settings.kmsKeyArn,
        // The rollout releases the disk of a member that it retires, and `deleteData` the rest.
        deleteOnTermination: "false",
      },
    },
  ];
  const [args, opts] = adjust<aws.ec2.LaunchTemplateArgs>(scope, "launchTemplate", {
    name: group,
    imageId: image.id,
    instanceType: image.instanceType,
    iamInstanceProfile: { name: instanceProfile },
    metadataOptions: { httpEndpoint: "enabled", httpTokens: "required", httpPutResponseHopLimit: 1 },
    blockDeviceMappings,
    networkInterfaces: [
      {
        deviceIndex: 0,
        associatePublicIpAddress: "false",
        deleteOnTermination: "true",
        securityGroups: pulumi
          .all([securityGroupIds, settings.securityGroupIds])
          .apply(([own, further]) => [...own, ...further]),
      },
    ],
    userData: encodedUserData(scope, parts, image),
    tags,
  });

  const machine = Object.fromEntries(Object.entries(args).filter(([key]) => !INERT.has(key)));
  const traits = pulumi.output(parts.traits).apply((all) => Object.entries(all).filter(([, value]) => value));
  const revision = pulumi.unsecret(
    pulumi
      .all([pulumi.output([fingerprint, machine, subnetIds, settings.setupScript]), traits])
      .apply(([always, further]) => digest([...always, ...further])),
  );
  const takesVolume = role === "servers" && settings.has.dataVolume;
  // These tags are part of a template version, so an instance cannot be launched with another version's.
  const tagSpecifications = pulumi
    .all([args.tagSpecifications, tags, group, revision, parts.version])
    .apply(([given = [], common, Name, revisionName, version]) => [
      ...given.filter(({ resourceType }) => resourceType !== "instance" && resourceType !== "volume"),
      ...["instance", "volume"].map((resourceType) => ({
        resourceType,
        tags: {
          Name,
          ...given.find((specification) => specification.resourceType === resourceType)?.tags,
          ...common,
          [REVISION_TAG]: revisionName,
          [VERSION_TAG]: version,
          ...(takesVolume && resourceType === "instance" && { [VOLUME_TAG]: IN_USE }),
        },
      })),
    ]);
  const launchTemplate = new aws.ec2.LaunchTemplate(
    `${cluster.name}-${role}`,
    { ...disposal(scope, args, blockDeviceMappings), tagSpecifications },
    opts,
  );
  return {
    launchTemplate,
    revision,
    securityGroupIds: pulumi
      .all([args.networkInterfaces, args.vpcSecurityGroupIds])
      .apply(([interfaces, ids]) => interfaces?.[0]?.securityGroups ?? ids ?? []),
  };
}
