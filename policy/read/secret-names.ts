/** Tells a secret by the name of the variable that holds it, where its value cannot be seen. */
import { type Fact, UNKNOWN } from "../model/fact";
import type { Resource } from "../model/resource";

const SECRET =
  /(^|_)(token|password|passwd|passphrase|secret|(gossip|encrypt|encryption|serf|private|secret|tls|server|client|ca)_?key(_pem)?|encrypt|gossip|licen[cs]e|secret_string)(_(secret(_id)?|value|b64|base64|b64_std|result|content|pem))?$/;
/** Names that tell where a secret is, or whether there is one. */
const ABOUT =
  /(^|_)(enable[ds]?|disabled?|use|has|is|create|ssm|path|file|arn|name|param(eter)?|url|accessor)(_|$)/;

/** The expressions that are a secret's variable, at most with filters or functions around it. */
export function secretsAmong(owner: Resource, expressions: string[]): Fact[] {
  const names = expressions.flatMap((code) => {
    const inner =
      /^(?:(?:base64encode|jsonencode|trimspace|chomp|p)\(|indent\(\d+, *)*["']?@?([A-Za-z_.][\w.-]{0,80})["']?\)* *(\|.*)?$/.exec(
        code,
      )?.[1];
    const words =
      inner
        ?.replace(/([a-z])([A-Z])/g, "$1_$2")
        .replace(/[.-]/g, "_")
        .toLowerCase() ?? "";
    // `gossip_secret` is most often the name of an entry in a secret store.
    return inner && SECRET.test(words) && !ABOUT.test(words) && !/(?<!token|client)_secret$/.test(words)
      ? [inner]
      : [];
  });
  return [...new Set(names)].map((name) => ({ owner, name, value: UNKNOWN }));
}
