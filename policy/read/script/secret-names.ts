/** Tells a secret whose value cannot be seen, by the name of its variable and by the place where it is put. */
import { type Fact, UNKNOWN } from "../../model/fact";
import type { Resource } from "../../model/resource";

export interface Expression {
  code: string;
  line?: number;
  /** The text that leads up to it on its line. */
  before?: string;
}

const SECRET =
  /(^|_)(token|password|passwd|passphrase|secret|(gossip|encrypt|encryption|serf|private|secret|tls|server|client|ca)_?key(_pem)?|encrypt|gossip|licen[cs]e|secret_string)(_(secret(_id)?|value|b64|base64|b64_std|result|content|pem))?$/;
/** Names that tell where a secret is, or whether there is one. */
const ABOUT =
  /(^|_)(enable[ds]?|disabled?|use|has|is|create|ssm|path|file|arn|name|param(eter)?|url|accessor)(_|$)/;
/** What is enough of a name, where only a secret goes. */
const HINT = /key|token|secret|pass|cred|root|mgmt|manage|master|admin|gossip|encrypt|uuid/;

const SECRET_PLACE =
  /(\bencrypt|initial_management|agent_recovery|_token|\btoken|password|_licen[cs]e)\\?"?( ?[=:] ?| +=? *)\\?["']?$/i;
/** The arguments that ask a secret store for an entry. */
const LOOKUP = /--(secret(-id)?|names?|vault-name)[ =]["']?[\w/-]*$|kv get [^|;)]*$/;

/** The variable that an expression is, at most with filters or functions around it. */
function variableOf(code: string): { name: string; words: string } {
  const pattern =
    /^(?:(?:base64encode|jsonencode|trimspace|chomp|p)\(|indent\(\d+, *)*["']?@?([A-Za-z_.][\w.-]{0,80})["']?\)* *(\|.*)?$/;
  const name = pattern.exec(code)?.[1] ?? "";
  return {
    name,
    words: name
      .replace(/([a-z])([A-Z])/g, "$1_$2")
      .replace(/[.-]/g, "_")
      .toLowerCase(),
  };
}

function isSecret({ code, before = "" }: Expression): boolean {
  const { words } = variableOf(code);
  if (ABOUT.test(words) || LOOKUP.test(before)) return false;
  return SECRET.test(words) || (SECRET_PLACE.test(before) && HINT.test(words));
}

export function secretsAmong(owner: Resource, expressions: Expression[]): Fact[] {
  const secrets = expressions.filter(isSecret).reverse();
  const firstLines = new Map(secrets.map(({ code, line }) => [variableOf(code).name, line]));
  return [...firstLines].map(([name, at]) => ({ owner, name, at, value: UNKNOWN })).reverse();
}

/** It stands where a secret goes, and may as well be a command that fetches one. */
export function mayBeSecret(expression: Expression): boolean {
  return SECRET_PLACE.test(expression.before ?? "") && !isSecret(expression);
}
