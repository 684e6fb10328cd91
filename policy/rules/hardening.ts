/** Advice from the makers' security checklists. Each of these has its uses, so none of them blocks. */
import { asFlag, asList, type Fact, scalar } from "../model/fact";
import type { Agent } from "../model/subjects";
import { mustBeOff, mustBeOn, on, problem, type Rule } from "./rule";

function written({ settings }: Agent, pattern: RegExp): Fact[] {
  return [...settings.written].filter(([key]) => pattern.test(key)).map(([, fact]) => fact);
}

export const hostCommands: Rule = {
  name: "host-commands",
  level: "advisory",
  summary: "No agent runs its callers' commands on its host without isolation.",
  reason:
    "With Consul's remote exec, or Nomad's `raw_exec` driver or privileged containers, a token that may start work also owns the machines.",
  fix: "Leave `disable_remote_exec` on, and `raw_exec` and `allow_privileged` off, or keep them to a node pool of their own.",
  checks: [
    on("consul", (agent) =>
      written(agent, /^disable_remote_exec$/).map((fact) =>
        mustBeOn(fact, "consul exec can run commands on this host"),
      ),
    ),
    on("nomad", (agent) =>
      written(
        agent,
        /^(plugin\.(raw_exec\.config\.enabled|docker\.config\.allow_privileged)|client\.options\.(driver\.raw_exec\.enable|docker\.privileged\.enabled))$/,
      ).map((fact) => mustBeOff(fact, "whoever can run a job can take over this host")),
    ),
  ],
};

const OLD_TLS = /^tls(v1([._][01])?|1[01])$/i;

export const tlsVersion: Rule = {
  name: "tls-version",
  level: "advisory",
  summary: "No agent accepts TLS 1.0 or 1.1.",
  reason: "Both are deprecated, and lack the cipher suites that are safe today.",
  fix: "Remove the setting, or name TLS 1.2 or later in it.",
  checks: [
    on(["consul", "nomad", "search"], (agent) =>
      written(agent, /(^|\.)tls_min_version$|\.ssl\.(supported_protocols|\w+\.enabled_protocols)$/).map(
        (fact) =>
          asList(fact).some((version) => OLD_TLS.test(version)) &&
          problem(
            fact,
            "allows a version of TLS before 1.2, whose ciphers are weak; allow 1.2 and later only",
          ),
      ),
    ),
  ],
};

export const debugEndpoints: Rule = {
  name: "debug-endpoints",
  level: "advisory",
  summary: "Agents serve no runtime profiles to callers without a token.",
  reason: "A profile shows the agent's command line and memory use, and taking one slows it down.",
  fix: "Remove `enable_debug`. With ACLs, an operator's token gets profiles without it.",
  checks: [
    on(["consul", "nomad"], (agent) =>
      written(agent, /^enable_debug$/).map((fact) => mustBeOff(fact, "the API serves runtime profiles")),
    ),
  ],
};

export const anyOrigin: Rule = {
  name: "any-origin",
  level: "advisory",
  summary: "The API does not answer scripts from every web site.",
  reason:
    "Any page that an operator's browser opens could then call a cluster that only the browser can reach.",
  fix: "Name the origins that need it.",
  checks: [
    on(["consul", "nomad", "search"], (agent) => {
      const origins = written(agent, /\.access-control-allow-origin$|^http\.cors\.allow-origin$/);
      return origins.map(
        (fact) =>
          /^(\*|\/\.\*\/)$/.test(scalar(fact.value)) &&
          (agent.kind !== "search" || asFlag(agent.settings.get("http.cors.enabled", false))) &&
          problem(
            fact,
            "allows every origin, so any web page can call the API; name the origins that need it",
          ),
      );
    }),
  ],
};

export const wildcardDelete: Rule = {
  name: "wildcard-delete",
  level: "advisory",
  summary: "A search cluster deletes only the indices that a request names.",
  reason: "Otherwise one `DELETE /*` removes them all.",
  fix: "Set `action.destructive_requires_name` to true.",
  checks: [
    on("search", (agent) =>
      written(agent, /^action\.destructive_requires_name$/).map((fact) =>
        mustBeOn(fact, "one request with a wildcard can delete every index"),
      ),
    ),
  ],
};
