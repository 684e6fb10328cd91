/** Rules on secrets and ports that are within everyone's reach. */
import { asCount, asList, asText, type Fact, ifKnown, isUnknown, scalar } from "../model/fact";
import { CLUSTER_PORTS } from "../model/ports";
import type { Ingress } from "../model/subjects";
import { on, present, type Problem, problem, type Rule } from "./rule";

/** Keys whose value is a secret, whatever it looks like. */
const SECRET_KEY =
  /^(encrypt|server\.encrypt|acl\.tokens\.(initial_management|master|agent|agent_recovery|agent_master|default|replication|dns|config_file_service_registration)|acl_(master_|agent_|agent_master_|replication_)?token|acl\.replication_token|(consul|vault)\.token|auto_config\.intro_token|connect\.ca_config\.(token|private_key)|(xpack|plugins)\.security\.(ssl\.)?(transport|http)\.(ssl\.)?(keystore|truststore|pemkey|key)[._](password|passphrase))$/;
const PLACEHOLDER = /^\\*[$`]|^%s|^[A-Z_]+$|^(__|@@|%|<).*[_@%>]$|^\\*$/;

/** Secrets that show by their name and shape, anywhere in the text. */
const SHAPES: [string, RegExp][] = [
  [
    "a gossip key",
    /(?:encrypt|gossip|serf)\w{0,20}\\?["']?[\s=:]{1,80}\\?["']?(?:[A-Za-z0-9+/]{43}=|[A-Za-z0-9+/]{22}==)/i,
  ],
  [
    "an ACL token",
    /(?:token|secret_?id|initial_management|agent_recovery)\w{0,20}\\?["']?[\s=:]{1,80}\\?["']?[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/i,
  ],
  ["an ACL token", /acl set-agent-token (?:-\S+ )*\w+ [\da-f]{8}-/i],
  ["a private key", /-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:\s|\\n){1,80}[A-Za-z0-9+/]{12}/],
  [
    "a search password",
    /\s(?:-u ?|--user[ =])["']?(?:elastic|admin):(?![$`\\]|[A-Z_]+\b|\d{10})[^\s"']{1,80}["']?\s[^\n]{0,200}:9200\b/,
  ],
  ["a licence", /\b(?:CONSUL|NOMAD)_LICENSE=["']?[A-Z\d]{40}|\b0[12]MV4UU43BK5[A-Z\d]{28}/],
];
const SECRET_VARIABLE =
  /(?:^|^export | -e | --env[ =])["']?((?:CONSUL_HTTP|CONSUL|NOMAD|VAULT)_TOKEN|ELASTIC_PASSWORD|OPENSEARCH_INITIAL_ADMIN_PASSWORD)=["']?([^\s"']*)/gm;

const LEAK =
  "where any process on the instance, and anyone who can describe it, can read it; fetch it at boot from a secret store";

function isLiteral(value: unknown): boolean {
  return !isUnknown(value) && !PLACEHOLDER.test(scalar(value));
}

export const secretsInUserData: Rule = {
  name: "secrets-in-user-data",
  level: "mandatory",
  summary: "User data holds no gossip key, token, password, licence or private key.",
  reason:
    "Every process on the instance can read user data from the metadata service, and so can anyone who may describe the instance or its template. Marking it as a Pulumi secret does not change that.",
  fix: "Fetch secrets at boot from Parameter Store or Secrets Manager, and rotate those that were exposed.",
  checks: [
    on("userData", ({ resource, texts, agents, rendered = [] }) => {
      const keys = agents
        .flatMap(({ settings }) => [...settings.written])
        .filter(([key, { value }]) => SECRET_KEY.test(key) && isLiteral(value));
      const problems = keys.map(([, fact]): Problem => problem(fact, `is written out in user data, ${LEAK}`));
      // What has been named by its key is not reported again by its shape.
      const named = keys.map(([, { value }]) => scalar(value).slice(-22));
      /** What it holds, and the text that shows it. */
      const found = new Map<string, string>();
      for (const text of texts.map(({ value }) => scalar(value))) {
        const rest = named.reduce((remaining, secret) => remaining.replaceAll(secret, ""), text);
        const variables = [...rest.matchAll(SECRET_VARIABLE)].filter(([, , value]) => isLiteral(value));
        for (const [, name] of variables) found.set(`a value for ${name}`, `${name}=`);
        for (const [what, shape] of SHAPES) {
          const match = shape.exec(rest.replace(SECRET_VARIABLE, ""));
          if (match) found.set(what, match[0]);
        }
      }
      const whole: Fact = { owner: resource, name: "user data", value: undefined };
      problems.push(...rendered.map((fact) => problem(fact, `is rendered into user data, ${LEAK}`)));
      return [
        ...problems,
        ...[...found].map(([what, at]) => problem({ ...whole, at }, `holds ${what}, ${LEAK}`)),
      ];
    }),
  ],
};

/** A range this wide says nothing about what it was opened for. */
const WIDE_RANGE = 400;

function exposedPorts({ protocol, from, to, guardsCluster }: Ingress): number[] {
  const name = asText(protocol).toLowerCase();
  if (!/^(tcp|udp|6|17|-1|all)$/.test(name)) return [];
  const [first, last] = /^(-1|all)$/.test(name) ? [0, 65535] : [asCount(from), asCount(to)];
  const telling = last - first <= WIDE_RANGE || CLUSTER_PORTS.has(first) || CLUSTER_PORTS.has(last);
  return telling || guardsCluster
    ? [...CLUSTER_PORTS.keys()].filter((port) => port >= first && port <= last)
    : [];
}

export const openPorts: Rule = {
  name: "open-ports",
  level: "mandatory",
  summary: "No security group opens a cluster port to the world.",
  reason: `The ports are ${[...CLUSTER_PORTS.keys()].join(", ")}. A rule for all traffic or a wide range counts when the group is named after a cluster or attached to an agent.`,
  fix: "Allow only the cluster's own security group, or the networks of its callers.",
  checks: [
    on("ingress", (ingress) => {
      const ports = ingress.guardsCluster
        ? ifKnown(() => exposedPorts(ingress))
        : (ifKnown(() => exposedPorts(ingress)) ?? []);
      if (ports?.length === 0) return undefined;
      // One known source that is the whole world settles it, whatever the others are.
      const world = (fact: Fact): string | undefined =>
        [fact.value]
          .flat()
          .map(scalar)
          .find((block) => /^\s*(0\.0\.0\.0|::0?)\/0\s*$|^(0|128)\.0\.0\.0\/1$/.test(block))
          ?.trim();
      const open = ingress.sources.filter(world);
      if (open.length === 0) return void ingress.sources.forEach(asList);
      const listed = exposedPorts(ingress);
      const what =
        listed.length === 1
          ? `port ${listed[0]} (${CLUSTER_PORTS.get(Number(listed[0]))})`
          : `cluster ports ${listed.join(", ")}`;
      return open.map((fact) =>
        problem(
          fact,
          `opens ${what} to ${world(fact)}, so anyone on the internet can reach the cluster; allow only its own group and its callers`,
        ),
      );
    }),
  ],
};

export const publicLoadBalancer: Rule = {
  name: "public-load-balancer",
  level: "advisory",
  summary: "A load balancer for cluster ports is marked internal, or limited to known networks.",
  reason:
    "On most clouds, a Service of type `LoadBalancer` is public by default. This is advice, since a cluster's controller may default to private ones.",
  fix: "Add your cloud's annotation for an internal load balancer, or set `loadBalancerSourceRanges`.",
  checks: [
    on(["consul", "nomad", "search"], ({ group }) =>
      group?.loadBalancers?.map((fact) =>
        present(
          fact,
          "is LoadBalancer, which may put cluster ports on the internet; mark it internal, or limit its source ranges",
        ),
      ),
    ),
  ],
};
