/** Reads the JSON of a Terraform plan or state, as the resources that Pulumi would declare for the same things. */
import { type ConfigObject, isObject } from "../../../components/model/agent-config";
import { dig, entries, isUnknown, items, scalar, UNKNOWN } from "../../model/fact";
import { append } from "../../model/inventory";
import type { Resource } from "../../model/resource";
import type { Subject } from "../../model/subjects";
import { MENTIONS_CLUSTER } from "../recognize";
import { secretsAmong } from "../script/secret-names";
import { orUnparsed, unpack } from "../text";
import { readYaml } from "../yaml";

const TYPES = new Map([
  ["aws_launch_template", "aws:ec2/launchTemplate:LaunchTemplate"],
  ["aws_launch_configuration", "aws:ec2/launchConfiguration:LaunchConfiguration"],
  ["aws_instance", "aws:ec2/instance:Instance"],
  ["aws_spot_instance_request", "aws:ec2/spotInstanceRequest:SpotInstanceRequest"],
  ["aws_autoscaling_group", "aws:autoscaling/group:Group"],
  ["aws_subnet", "aws:ec2/subnet:Subnet"],
  ["aws_security_group", "aws:ec2/securityGroup:SecurityGroup"],
  ["aws_default_security_group", "aws:ec2/defaultSecurityGroup:DefaultSecurityGroup"],
  ["aws_security_group_rule", "aws:ec2/securityGroupRule:SecurityGroupRule"],
  ["aws_vpc_security_group_ingress_rule", "aws:vpc/securityGroupIngressRule:SecurityGroupIngressRule"],
  ["helm_release", "kubernetes:helm.sh/v3:Release"],
]);
const KUBERNETES =
  /^kubernetes_(stateful_set|deployment|daemon_?set|pod|config_map|secret|service|pod_disruption_budget)(_v1)?$/;

/** Blocks that may be repeated, and the names of their lists. Any other block stands for one object. */
const LISTS = new Map([
  ..."container initContainer volume volumeMount volumeClaimTemplate port toleration nodeSelectorTerm"
    .split(" ")
    .map((name): [string, string] => [name, `${name}s`]),
  ..."ingress egress env envFrom items sources matchExpressions networkInterfaces set setSensitive"
    .split(" ")
    .map((name): [string, string] => [name, name]),
  ["vpcZoneIdentifier", "vpcZoneIdentifiers"],
]);
/** Maps whose keys are the user's own. */
const VERBATIM = /^(tags|labels|annotations|data|binary_data|match_labels|node_selector|manifest)$/;
/** Attributes that the provider works out unless they are given, so that unknown means unset. */
const COMPUTED =
  /^(user_data(_base64)?|availability_zones?|vpc_zone_identifier|subnet_id|desired_capacity|instance_market_options|spot_price|launch_template|mixed_instances_policy|ingress|name|id|pod_management_policy|replicas)$/;
/** Until version 6, the AWS provider kept only a hash of an instance's user data. */
const HASH = /^[\da-f]{40}$/;
/** Where other clouds keep a boot script. */
const BOOT_SCRIPTS = [
  "user_data",
  "user_data_base64",
  "custom_data",
  "metadata_startup_script",
  "metadata.startup-script",
  "metadata.user-data",
];

export function looksLikePlan(value: unknown): boolean {
  return (
    isObject(value) &&
    "format_version" in value &&
    ["planned_values", "resource_changes", "values"].some((key) => key in value)
  );
}

interface Planned {
  address: string;
  type: string;
  values: ConfigObject;
  sensitive: unknown;
  /** Its arguments as they are written, where the plan has the configuration. */
  expressions: unknown;
}

export function readPlan(whole: Resource, plan: unknown): { resources: Resource[]; subjects: Subject[] } {
  const planned = plannedResources(plan);
  const hasCluster = MENTIONS_CLUSTER.test(JSON.stringify(plan));
  const instances = new Map<string, string[]>();
  for (const { address } of planned) append(instances, declaration(address), address);
  const [resources, subjects]: [Resource[], Subject[]] = [[], []];
  for (const each of planned) {
    const { address, expressions } = each;
    const module = /^(module\.[^.]+\.)*/.exec(declaration(address))?.[0] ?? "";
    const dependencies = [...new Set(referencesIn(expressions))].flatMap(
      (reference) => instances.get(module + reference) ?? [],
    );
    const translated = translate(each);
    const id = (name: string): string => `${whole.id}:${name}`;
    const resource = {
      ...whole,
      type: "",
      props: {},
      ...translated,
      name: address,
      id: id(address),
      dependencies: dependencies.slice(0, 100).map(id),
    };
    if (typeof each.values.id === "string" && !isUnknown(each.values.id))
      resource.physicalId = each.values.id;
    if (translated) resources.push(resource);
    subjects.push(...bootScript(resource, each, translated !== undefined, hasCluster));
  }
  return { resources, subjects };
}

/** An instance's address without its indexes. */
function declaration(address: string): string {
  return address.replace(/\[[^\][]*\]/g, "");
}

function plannedResources(plan: unknown): Planned[] {
  const changes = new Map(
    items(dig(plan, "resource_changes")).map((each) => [dig(each, "address"), dig(each, "change")]),
  );
  const written = new Map(configured(dig(plan, "configuration.root_module"), ""));
  const inModule = (module: unknown): unknown[] => [
    ...items(dig(module, "resources")),
    ...items(dig(module, "child_modules")).filter(isObject).flatMap(inModule),
  ];
  const root = dig(plan, "planned_values.root_module") ?? dig(plan, "values.root_module");
  return (root ? inModule(root) : items(dig(plan, "resource_changes"))).flatMap((resource) => {
    const address = scalar(dig(resource, "address"));
    const change = changes.get(address);
    const values = dig(resource, "values") ?? dig(change, "after");
    if (dig(resource, "mode") === "data" || !isObject(values)) return [];
    const expressions = written.get(declaration(address));
    const unknown = entries(dig(change, "after_unknown")).filter(
      ([key, flag]) =>
        flag !== true || !COMPUTED.test(key) || !expressions || dig(expressions, key) !== undefined,
    );
    const sensitive = dig(change, "after_sensitive") ?? dig(resource, "sensitive_values");
    const type = scalar(dig(resource, "type"));
    return [
      {
        address,
        type,
        values: withUnknown(values, Object.fromEntries(unknown)) as ConfigObject,
        sensitive,
        expressions,
      },
    ];
  });
}

function* configured(module: unknown, prefix: string): Generator<[string, unknown]> {
  for (const resource of items(dig(module, "resources")))
    yield [prefix + scalar(dig(resource, "address")), dig(resource, "expressions") ?? {}];
  for (const [name, call] of entries(dig(module, "module_calls")))
    yield* configured(dig(call, "module"), `${prefix}module.${name}.`);
}

/** A plan leaves unknown values out, and marks their places in a value of the same shape. */
function withUnknown(value: unknown, unknown: unknown): unknown {
  if (unknown === true) return UNKNOWN;
  if (Array.isArray(value)) return value.map((item, index) => withUnknown(item, items(unknown)[index]));
  if (!isObject(value) || !isObject(unknown)) return value;
  return {
    ...value,
    ...Object.fromEntries(entries(unknown).map(([key, flag]) => [key, withUnknown(value[key], flag)])),
  };
}

function referencesIn(expressions: unknown): string[] {
  if (Array.isArray(expressions)) return expressions.flatMap(referencesIn);
  return entries(expressions).flatMap(([key, value]) =>
    key === "references" ? items(value).map(scalar) : referencesIn(value),
  );
}

function translate({ type, values }: Planned): Pick<Resource, "type" | "props"> | undefined {
  const manifest =
    type === "kubernetes_manifest"
      ? values.manifest
      : type === "kubectl_manifest"
        ? orUnparsed(
            () => readYaml(scalar(values.yaml_body)),
            () => undefined,
          )
        : undefined;
  if (isObject(manifest))
    return { type: `kubernetes:${scalar(manifest.apiVersion)}:${scalar(manifest.kind)}`, props: manifest };
  const kind = KUBERNETES.exec(type)?.[1]?.replace("daemonset", "daemon_set");
  const known =
    TYPES.get(type) ??
    (kind && `kubernetes:v1:${pascal(kind)}`) ??
    (type.startsWith("consul_") && `consul:index:${pascal(type.slice("consul_".length))}`);
  if (!known) return undefined;
  const props = camelCased(values, kind === "service") as ConfigObject;
  if (type === "helm_release") return { type: known, props: release(props) };
  // The provider takes a Secret's data as plain text.
  if (kind === "secret")
    return { type: known, props: { ...props, stringData: props.data, data: props.binaryData } };
  return {
    type: known,
    props: HASH.test(scalar(props.userData)) ? { ...props, userData: UNKNOWN } : props,
  };
}

const camel = (name: string): string =>
  name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase()).replace(/^clusterIp$/, "clusterIP");
const pascal = (name: string): string => camel(`_${name}`);

function camelCased(value: unknown, isService: boolean): unknown {
  if (Array.isArray(value)) return value.map((item) => camelCased(item, isService));
  if (!isObject(value)) return value;
  return Object.fromEntries(
    entries(value).flatMap(([key, item]) => {
      if (item === null || item === undefined || item === "" || (Array.isArray(item) && item.length === 0))
        return [];
      const name = camel(key);
      if (VERBATIM.test(key) || (isService && key === "selector")) return [[name, item]];
      const inner = camelCased(item, isService);
      const single = Array.isArray(inner) && inner.length === 1 && isObject(inner[0]) && !LISTS.has(name);
      return [[LISTS.get(name) ?? name, single ? inner[0] : inner]];
    }),
  );
}

function release({ chart, version, repository, values, set, setSensitive }: ConfigObject): ConfigObject {
  const assigned = [...items(set), ...items(setSensitive)].map((each) => {
    const value = dig(each, "value");
    const typed =
      /^(true|false)$/.test(scalar(value)) && dig(each, "type") !== "string" ? value === "true" : value;
    const keys = scalar(dig(each, "name")).split(/(?<!\\)\./, 50);
    return keys.reduceRight((inner, key) => ({ [key]: inner }), typed);
  });
  return {
    chart,
    version,
    repo: repository,
    valueYamlFiles: [...items(values), ...assigned].map((text) => ({ text })),
  };
}

/** What only the plan can tell about a boot script: that secrets go into it, or that it cannot be read here. */
function bootScript(
  resource: Resource,
  { address, values, sensitive, expressions }: Planned,
  isRead: boolean,
  hasCluster: boolean,
): Subject[] {
  const keys = BOOT_SCRIPTS.filter(
    (key) => dig(values, key) && dig(expressions ?? values, key.split(".")[0] ?? "") !== undefined,
  );
  const references = keys.flatMap((key) => referencesIn(dig(expressions, key))).slice(0, 500);
  const texts = keys.map((key) =>
    orUnparsed(
      () => unpack(Buffer.from(scalar(dig(values, key)))),
      () => "",
    ),
  );
  const named = MENTIONS_CLUSTER.test(JSON.stringify([address, values.name, values.tags, references, texts]));
  const unseen = keys.some((key) => dig(values, key) === UNKNOWN || HASH.test(scalar(dig(values, key))));
  const cause = `its boot script is ${isRead ? "not in the plan" : "read for AWS only"}; check the script's template`;
  const gap: Subject = { kind: "gap", resource, cause };
  // A script that cannot be seen may be that of a cluster which the plan names elsewhere.
  if (!named || keys.length === 0) return unseen && hasCluster ? [gap] : [];
  const marked = keys
    .filter((key) => dig(sensitive, key) === true)
    .map((key) => ({ owner: resource, name: `a sensitive value in ${key}`, value: UNKNOWN }));
  const secrets = secretsAmong(
    resource,
    references
      .filter((each) => !references.some((other) => other.startsWith(`${each}.`)))
      .map((code) => ({ code })),
  );
  const rendered = secrets.length > 0 ? secrets : marked;
  const subjects: Subject[] =
    rendered.length > 0 ? [{ kind: "userData", resource, texts: [], agents: [], rendered }] : [];
  return unseen || !isRead ? [...subjects, gap] : subjects;
}
