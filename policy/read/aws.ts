/** Reads EC2 instances, their templates and Auto Scaling groups. */
import { asCount, dig, type Fact, ifKnown, isUnknown, items, property, scalar, UNKNOWN } from "../model/fact";
import type { Inventory } from "../model/inventory";
import { type Resource } from "../model/resource";
import { type Group, isAgent, type Subject } from "../model/subjects";
import { FIREWALL_TYPES, readIngress } from "./firewall";
import { MENTIONS_CLUSTER, namesCluster } from "./recognize";
import { orUnparsed, unpack } from "./text";
import { readUserData } from "./script/user-data";

const TEMPLATE = "aws:ec2/launchTemplate:LaunchTemplate";
const CONFIGURATION = "aws:ec2/launchConfiguration:LaunchConfiguration";
const INSTANCES = ["aws:ec2/instance:Instance", "aws:ec2/spotInstanceRequest:SpotInstanceRequest"];
const SCALING_GROUP = "aws:autoscaling/group:Group";
const SUBNET = "aws:ec2/subnet:Subnet";

export const AWS_TYPES = [TEMPLATE, CONFIGURATION, ...INSTANCES, SCALING_GROUP, SUBNET, ...FIREWALL_TYPES];

export async function readAws(resource: Resource, inventory: Inventory): Promise<Subject[]> {
  const { type } = resource;
  if (type === TEMPLATE || type === CONFIGURATION)
    return withGroup(await userData(resource), templateGroup(resource));
  if (INSTANCES.includes(type)) return readInstance(resource, inventory);
  if (type === SCALING_GROUP) return readScalingGroup(resource, inventory);
  return type === SUBNET ? [] : readIngress(resource, inventory);
}

/** Many groups and instances may share one template. */
const readings = new WeakMap<Resource, Promise<Subject[]>>();

function userData(resource: Resource): Promise<Subject[]> {
  const reading = readings.get(resource) ?? read(resource);
  readings.set(resource, reading);
  return reading;
}

async function read(resource: Resource): Promise<Subject[]> {
  const text = scalar(resource.props.userDataBase64 ?? resource.props.userData);
  const gap = (cause: string): Subject[] =>
    namesCluster(resource) ? [{ kind: "gap", resource, cause: `userData ${cause}` }] : [];
  if (text === UNKNOWN) return gap("is not known yet");
  const unpacked = orUnparsed<string | Subject[]>(() => unpack(Buffer.from(text)), gap);
  if (typeof unpacked !== "string") return unpacked;
  // Packed parts can hide the names, so those are opened too.
  return MENTIONS_CLUSTER.test(unpacked) || /b(ase)?64|!!binary/i.test(unpacked)
    ? readUserData(resource, unpacked)
    : [];
}

function withGroup(subjects: Subject[], group: Group): Subject[] {
  return subjects.map((subject) => (isAgent(subject) ? { ...subject, group } : subject));
}

function spotOf(resource: Resource): Fact[] {
  const market = property(resource, "instanceMarketOptions.marketType");
  const price = property(resource, "spotPrice");
  if (scalar(market.value).toLowerCase() === "spot" || isUnknown(market.value)) return [market];
  if (dig(resource.props, "instanceMarketOptions.spotOptions") !== undefined)
    return [{ ...market, name: "instanceMarketOptions", value: "spot" }];
  if (resource.type.endsWith("SpotInstanceRequest"))
    return [{ ...price, name: "SpotInstanceRequest", value: "spot" }];
  return price.value ? [price] : [];
}

/** A template launches nothing by itself. */
function templateGroup(resource: Resource): Group {
  return {
    size: { owner: resource, name: "size", value: 0 },
    scope: resource.id,
    templated: true,
    spot: spotOf(resource),
  };
}

function templatesOf(resource: Resource, inventory: Inventory): Resource[] {
  const references = (paths: string[]): unknown[] =>
    paths
      .map((path) => dig(resource.props, path))
      .filter(Boolean)
      .slice(0, 1);
  const mixed = "mixedInstancesPolicy.launchTemplate.launchTemplateSpecification";
  const template = references([
    "launchTemplate.id",
    "launchTemplate.name",
    `${mixed}.launchTemplateId`,
    `${mixed}.launchTemplateName`,
  ]);
  return [
    ...inventory.referenced(resource, TEMPLATE, template),
    ...inventory.referenced(resource, CONFIGURATION, references(["launchConfiguration"])),
  ];
}

async function launched(resource: Resource, inventory: Inventory): Promise<Subject[]> {
  const subjects = await Promise.all(templatesOf(resource, inventory).map(userData));
  return subjects.flat().filter(isAgent);
}

async function readInstance(resource: Resource, inventory: Inventory): Promise<Subject[]> {
  const own = resource.props.userData ?? resource.props.userDataBase64;
  const subjects = await (own ? userData(resource) : launched(resource, inventory));
  const size = { owner: resource, name: "the number of instances", value: 1 };
  const zones = zonesOf(property(resource, "availabilityZone"), property(resource, "subnetId"), inventory);
  return withGroup(subjects, { size, scope: "aws", templated: false, spot: spotOf(resource), zones });
}

async function readScalingGroup(resource: Resource, inventory: Inventory): Promise<Subject[]> {
  const [desired, least] = [property(resource, "desiredCapacity"), property(resource, "minSize", 0)];
  const size = desired.absent ? least : desired;
  const suspended = items(resource.props.suspendedProcesses).includes("InstanceRefresh");
  const replacement = [
    property(resource, "maxInstanceLifetime"),
    ...(suspended ? [] : [property(resource, "instanceRefresh")]),
  ];
  const distribution = "mixedInstancesPolicy.instancesDistribution";
  const share = property(resource, `${distribution}.onDemandPercentageAboveBaseCapacity`, 100);
  const base = property(resource, `${distribution}.onDemandBaseCapacity`, 0);
  const onDemand =
    ifKnown(() => asCount(share) >= 100) || ifKnown(() => asCount(base) >= Math.max(1, asCount(size)));
  return withGroup(await launched(resource, inventory), {
    size,
    scope: "aws",
    templated: true,
    spot: onDemand ? [] : [isUnknown(base.value) ? base : share],
    replacement: replacement.filter(({ value }) => value && value !== "0"),
    zones: zonesOf(
      property(resource, "availabilityZones"),
      property(resource, "vpcZoneIdentifiers"),
      inventory,
    ),
  });
}

/** A subnet lies in one zone, so a subnet whose zone is not declared here stands for a zone of its own. */
function zonesOf(zones: Fact, subnets: Fact, inventory: Inventory): Fact | undefined {
  if (subnets.absent || !zones.absent) return zones.absent ? undefined : zones;
  const ids = items(subnets.value);
  const declared = inventory.referenced(subnets.owner, SUBNET, ids);
  if (declared.length === ids.length && (Array.isArray(subnets.value) || subnets.name === "subnetId")) {
    const names = declared.map(({ props, id }) =>
      scalar(props.availabilityZone ?? props.availabilityZoneId ?? id),
    );
    return { ...subnets, value: names.map((name, index) => (isUnknown(name) ? declared[index]?.id : name)) };
  }
  // A list of one unknown subnet is still one zone.
  const lone = Array.isArray(subnets.value) && ids.length === 1 && isUnknown(ids[0]);
  return lone ? { ...subnets, value: [subnets.owner.id] } : subnets;
}
