/** Reads a Terraform template that is one call of `jsonencode`, as Terraform's manual advises for JSON. */
import { UNKNOWN } from "../../model/fact";

const CALL = /^(\s{0,200})\$\{\s{0,20}jsonencode\(\{([^]*)\}\s{0,20}\)\s{0,20}\}\s{0,200}$/;
const STRING = '"[^"\\\\]*"';
const LITERAL = new RegExp(`^(-?\\d+|true|false|[{[]|${STRING}|\\[( *${STRING},?)* *\\])$`);

/** The object as HCL 1, line for line, with an unknown value for whatever is no literal. */
export function encodedObject(text: string): string | undefined {
  const [, lead, body] = (text.length < 100_000 && CALL.exec(text)) || [];
  if (body === undefined) return undefined;
  const setting = /^([ \t]{0,80}"?[\w-]+"?) *[=:] *(.*?),?$/gm;
  return (
    lead +
    body.replace(
      setting,
      (_, key: string, value: string) => `${key} = ${LITERAL.test(value) ? value : UNKNOWN}`,
    )
  );
}
