/** Rules on what those who reach a cluster can do there. */
import { parseJson, valuesAt } from "../../components/model/agent-config";
import { elasticsearchVersions } from "../../components/systems/search/versions";
import {
  asFlag,
  asList,
  asText,
  type Fact,
  ifKnown,
  isUnknown,
  NotChecked,
  property,
  scalar,
} from "../model/fact";
import type { Resource } from "../model/resource";
import type { Agent } from "../model/subjects";
import { orUnparsed } from "../read/text";
import { asNamedIn, predates } from "./releases";
import { mustBeOff, mustBeOn, on, problem, type Rule } from "./rule";
import { guarded, onProduct, pluginOff } from "./switches";

const OPEN_API = "anyone who reaches the API can read and change everything";
const ANONYMOUS_TOKEN = /^(00000000-0000-0000-0000-000000000002|anonymous)$/;
const MANAGEMENT_POLICY = /^(00000000-0000-0000-0000-000000000001|global-management)$/;

function elasticSecurity(agent: Agent): Fact {
  const fact = agent.settings.get("xpack.security.enabled");
  if (!fact.absent || isUnknown(fact.value)) return fact;
  const early = predates(agent, elasticsearchVersions, "secureByDefault");
  if (early === undefined)
    throw new NotChecked("xpack.security.enabled is not set, and its default depends on the version");
  return { ...fact, value: !early };
}

export const aclsEnabled: Rule = {
  name: "acls-enabled",
  level: "mandatory",
  summary: "ACLs, or a search cluster's security features, are on.",
  reason:
    "They are off by default in Consul, Nomad and Elasticsearch 7. Anyone who reaches the API can then read every secret, and on Nomad run anything.",
  fix: "Set `acl.enabled`, `global.acls.manageSystemACLs` or `xpack.security.enabled` to true, and leave OpenSearch's security plugin on.",
  checks: [
    on(["consul", "nomad"], ({ settings }) => mustBeOn(settings.get("acl.enabled", false), OPEN_API)),
    onProduct("elasticsearch", (agent) => mustBeOn(elasticSecurity(agent), OPEN_API)),
    on("search", (agent) => {
      const off = pluginOff(agent);
      return off && mustBeOff(off, `there is no TLS, and ${OPEN_API}`);
    }),
    on("search", ({ settings }) => {
      const only = settings.find("plugins.security.ssl_only", "opendistro_security.ssl_only");
      return only && mustBeOff(only, `nobody is asked to log in, and ${OPEN_API}`);
    }),
    guarded("acl", OPEN_API),
  ],
};

/** Intentions come as three types of resource. */
function allowsAllServices({ type, props }: Resource): boolean {
  if (type.endsWith(":Intention"))
    return props.sourceName === "*" && props.destinationName === "*" && props.action === "allow";
  if (
    props.name !== "*" ||
    !(type.endsWith(":ConfigEntryServiceIntentions") || props.kind === "service-intentions")
  )
    return false;
  const entry = orUnparsed(
    () => (props.configJson ? parseJson(scalar(props.configJson)) : props),
    () => undefined,
  );
  return valuesAt(entry, "sources")
    .flat()
    .some((source) => valuesAt(source, "name")[0] === "*" && valuesAt(source, "action")[0] === "allow");
}

export const aclDefaultDeny: Rule = {
  name: "acl-default-deny",
  level: "mandatory",
  summary: "A request without a token is denied.",
  reason:
    "Consul's `default_policy` is `allow` unless it is set, so turning ACLs on protects nothing by itself. Full rights for the anonymous user have the same effect.",
  fix: "Set `acl.default_policy` to `deny`, keep `acl.down_policy` off `allow`, and give the anonymous user no more than it needs.",
  checks: [
    on("consul", (agent) => {
      const { settings } = agent;
      const policy = asNamedIn(agent, settings.get("acl.default_policy", "allow"));
      if (ifKnown(() => asFlag(settings.get("acl.enabled", false))) === false) return undefined;
      return (
        asText(policy).toLowerCase() === "allow" &&
        problem(policy, 'is "allow", so a request with no token can do nearly anything; set it to "deny"')
      );
    }),
    on("consul", ({ settings }) => {
      const policy = settings.get("acl.down_policy", "extend-cache");
      return (
        asText(policy).toLowerCase() === "allow" &&
        problem(
          policy,
          'is "allow", so every request passes while the servers are unreachable; set it to "extend-cache"',
        )
      );
    }),
    on("search", ({ settings }) => {
      const roles = settings.find("xpack.security.authc.anonymous.roles");
      return (
        roles &&
        asList(roles).includes("superuser") &&
        problem(roles, `includes superuser, so ${OPEN_API}; remove that role`)
      );
    }),
    on("consulResource", ({ resource }) => {
      const { tokenId, accessorId, policy } = resource.props;
      const granted = property(resource, policy === undefined ? "policies" : "policy");
      return (
        ANONYMOUS_TOKEN.test(scalar(tokenId ?? accessorId)) &&
        asList(granted).some((name) => MANAGEMENT_POLICY.test(name)) &&
        problem(
          granted,
          `gives global-management to the anonymous token, so ${OPEN_API}; attach a narrower policy`,
        )
      );
    }),
    on(
      "consulResource",
      ({ resource }) =>
        allowsAllServices(resource) &&
        problem(
          { owner: resource, name: "action", value: "allow" },
          'is "allow" from * to *, so any service can call any other; deny that pair, and allow the pairs that need it',
        ),
    ),
  ],
};

export const defaultToken: Rule = {
  name: "default-token",
  level: "mandatory",
  summary: "Consul's default token is not its management token.",
  reason:
    "An agent uses its default token for every request that brings none, DNS included. With the management token there, a `deny` policy stops nobody.",
  fix: "Give `acl.tokens.default` a token that can only read what DNS needs, or remove it.",
  checks: [
    on("consul", ({ settings }) => {
      const given = settings.find("acl.tokens.default");
      const management = settings.find("acl.tokens.initial_management");
      if (!given || !management || given.value === "") return undefined;
      const same =
        (given.expression !== undefined && given.expression === management.expression) ||
        asText(given).toLowerCase() === asText(management).toLowerCase();
      return (
        same &&
        problem(given, `is the management token, so ${OPEN_API}; use a narrow token there, or remove it`)
      );
    }),
  ],
};

export const remoteScriptChecks: Rule = {
  name: "remote-script-checks",
  level: "mandatory",
  summary: "Consul runs no script check that is registered over its API.",
  reason: "With `enable_script_checks`, whoever can register a service can run commands on the agent's host.",
  fix: "Use `enable_local_script_checks`, which takes checks from the agent's own files only.",
  checks: [
    on("consul", ({ settings }) =>
      mustBeOff(
        settings.get("enable_script_checks", false),
        "a check registered over the HTTP API can run commands on the host",
        "use enable_local_script_checks instead",
      ),
    ),
  ],
};
