/** Turns YAML into values, within the limits on size and nesting. */
import type * as Yaml from "yaml";
import { ConfigError, LimitError, MAX_CONFIG_DEPTH, tooDeep } from "../../components/model/agent-config";
import { mendYaml } from "./template/mend";
import { checkSize, MAX_INPUT_BYTES, tooLarge, tooMany } from "./text";

/** The parser holds a whole document's words and marks at once, in up to a kilobyte each. */
const MAX_DOCUMENT_TOKENS = 300_000;
/** Each alias is looked up in a pass over its document. */
const MAX_ALIASES = 1000;
const MAX_DOCUMENTS = 50_000;
/** Counted with every alias written out. */
const MAX_VALUES = 1_000_000;

export interface YamlDocument {
  value: unknown;
  lines: [number, number];
  /** Why there is no value. */
  error?: ConfigError;
}

/** Reads YAML 1.1, as Helm, Kubernetes and cloud-init do. One broken document does not spoil the others. */
export function readYamlDocuments(text: string): YamlDocument[] {
  if (text.length > MAX_INPUT_BYTES) throw tooLarge();
  checkSize(text);
  // Loaded on demand, to keep the check of other formats quick.
  const yaml: typeof Yaml = require("yaml");
  const counter = new yaml.LineCounter();
  counter.addNewLine(0);
  const parser = new yaml.Parser(counter.addNewLine);
  let [held, aliases, errors, documents] = [0, 0, 0, 0];
  const budget = { values: MAX_VALUES };
  function* tokens(): Generator<Yaml.CST.Token> {
    for (const lexeme of new yaml.Lexer().lex(mendYaml(text))) {
      if (++held > MAX_DOCUMENT_TOKENS) throw tooMany(MAX_DOCUMENT_TOKENS);
      if (lexeme === "---") held = aliases = errors = 0;
      if (lexeme.startsWith("*") && ++aliases > MAX_ALIASES) throw tooMany(MAX_ALIASES, "aliases");
      // Only a document's first error is reported, and each takes memory.
      for (const token of parser.next(lexeme)) if (token.type !== "error" || ++errors === 1) yield token;
      // The stack also holds the document and the value being read.
      if (parser.stack.length > MAX_CONFIG_DEPTH + 2) throw tooDeep();
    }
    yield* parser.end();
  }
  const composer = new yaml.Composer({ version: "1.1", uniqueKeys: false, logLevel: "silent" });
  return Array.from(composer.compose(tokens()), (document) => {
    if (++documents > MAX_DOCUMENTS)
      throw new LimitError(`has more than ${MAX_DOCUMENTS} YAML documents; split it`);
    const line = (offset: number): number => counter.linePos(offset).line;
    const lines: [number, number] = [line(document.range[0]), line(document.range[2])];
    const [error] = document.errors;
    if (!error) return { lines, ...valueOf(document, budget) };
    // The parser's own message quotes the text, which may be a secret.
    const cause = error.code.toLowerCase().replaceAll("_", " ");
    const message = `is not valid YAML at line ${line(error.pos[0])} (${cause}); fix its syntax`;
    return { lines, value: undefined, error: new ConfigError(message) };
  });
}

export function readYaml(text: string): unknown {
  const [document] = readYamlDocuments(text);
  if (document?.error) throw document.error;
  return document?.value;
}

function valueOf(document: Yaml.Document, budget: { values: number }): Pick<YamlDocument, "value" | "error"> {
  let value: unknown;
  try {
    value = document.toJS({ maxAliasCount: 10_000 });
  } catch {
    const message = "has a YAML alias that is undefined or expands too far; write its value out";
    return { value: undefined, error: new ConfigError(message) };
  }
  checkDepth(value, budget);
  return { value };
}

/** Refuses a value that nests too deeply, contains itself, or has too many parts. */
export function checkDepth(
  value: unknown,
  budget: { values: number } = { values: MAX_VALUES },
  depth: number = 1,
): void {
  if (budget.values-- < 0) throw tooMany(MAX_VALUES);
  if (typeof value !== "object" || value === null || ArrayBuffer.isView(value)) return;
  if (depth > MAX_CONFIG_DEPTH) throw tooDeep();
  for (const item of Object.values(value)) checkDepth(item, budget, depth + 1);
}
