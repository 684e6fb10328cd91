/** Makes HCL, JSON and YAML parse where placeholders, or unknown values, stand for more than a value. Lines stay. */
import { isPlaceholder, UNKNOWN } from "../../model/fact";

const TOKENS =
  /"(?:[^"\\\n]|\\.)*"?|(?:#|\/\/).*|\/\*[^]*?(?:\*\/|$)|<<-?(\w+)\n[^]*?(?:\n[ \t]*\1\b|$)|\s+|\$\{[^}\n]{0,200}\}|\$\([^)\n]{0,200}\)|<[\w .-]{1,80}>|\{[A-Z][A-Z\d_-]{1,80}\}|[^\s"{}[\],=:#]+|[^]/g;

interface Token {
  text: string;
  /** The white space and comments before it. */
  lead: string;
  unknown: boolean;
}

function tokensOf(text: string): Token[] {
  const tokens: Token[] = [];
  let lead = "";
  for (const [token] of text.matchAll(TOKENS)) {
    if (/^(\s|#|\/[/*])/.test(token)) {
      lead += token;
      continue;
    }
    const bare = !/^("|<<)/.test(token);
    const unknown = bare && (token.includes(UNKNOWN) || /^\$[{(]/.test(token) || isPlaceholder(token));
    tokens.push({ text: unknown ? UNKNOWN : token, lead, unknown });
    lead = "";
  }
  return tokens;
}

/**
 * An unknown value in the place of a setting becomes a setting with an unknown name. `open` says that there was one
 * outside every block. Commas are set afresh, since a template's depend on its branches.
 */
export function mendSettings(text: string, templated: boolean): { text: string; open: boolean } {
  const tokens = tokensOf(text);
  if (!templated && !tokens.some(({ unknown }) => unknown)) return { text, open: false };
  const json = tokens.find(({ unknown }) => !unknown)?.text === "{";
  const stack: string[] = [];
  const output: string[] = [];
  let [previous, open] = ["", false];
  for (const [index, { text: token, lead, unknown }] of tokens.entries()) {
    const inList = stack.at(-1) === "[";
    const isValue = inList || previous === "=" || previous === ":";
    const next = tokens[index + 1];
    const isKey = !isValue && /^[=:{]$/.test(next?.text ?? "") && !next?.lead.includes("\n");
    const trails = !/^[{[=:]?$/.test(previous) && !lead.includes("\n") && tokens[index - 1]?.text !== ",";
    const stray = unknown && !isValue && !isKey;
    open ||= stray && !trails && stack.length === 0;
    if (token === "," || (stray && (trails || stack.length === 0))) {
      output.push(lead);
      continue;
    }
    const separate = (json || inList) && !/^[{[=:]?$/.test(previous) && !/^[}\]=:]$/.test(token);
    const written = stray
      ? `"${UNKNOWN}"${json ? ":" : " ="} ${UNKNOWN}`
      : unknown && isKey
        ? `"${token}"`
        : token;
    output.push(separate ? "," : "", lead || (json ? "" : " "), written);
    if (token === "{" || token === "[") stack.push(token);
    if (token === "}" || token === "]") stack.pop();
    previous = token;
  }
  return { text: `${output.join("")}\n`, open };
}

const indentOf = (line: string): number => line.search(/\S/);
const isItem = (line: string): boolean => /^\s*-(\s|$)/.test(line);
/** The column of a line's key, past any dashes. */
const keyColumn = (line: string): number => line.search(/[^\s-]/);

/** A line that is only an unknown value becomes a value, an item, or a key with an unknown name, as its place asks. */
export function mendYaml(text: string): string {
  if (!text.includes(UNKNOWN)) return text;
  const lines = text.split("\n");
  const code = lines.flatMap((line, index) => (/^\s*(#|$)/.test(line) ? [] : [index]));
  const isUnknown = (index: number): boolean => lines[index]?.trim() === UNKNOWN;
  /** The last line at each column that is still open. */
  const above: string[] = [];
  let [previous, block, ahead] = ["", -1, 0];
  for (const [place, index] of code.entries()) {
    if (isUnknown(index)) {
      for (ahead = Math.max(ahead, place + 1); isUnknown(code[ahead] ?? -1);) ahead++;
      const next = lines[code[ahead] ?? -1] ?? "x";
      const own = indentOf(String(lines[index]));
      const inBlock = block >= 0 && (own > block || indentOf(next) > block || keyColumn(previous) === block);
      lines[index] = inBlock
        ? " ".repeat(own > block ? own : Math.max(indentOf(next), block + 2)) + UNKNOWN
        : inPlace(own, previous, next, above, ahead > place + 1);
    }
    const line = String(lines[index]);
    previous = line;
    if (block >= 0 && indentOf(line) > block) continue;
    block = /[:-] +[|>][-+\d]{0,2} *$/.test(line)
      ? /: +[|>]/.test(line)
        ? keyColumn(line)
        : indentOf(line)
      : -1;
    if (indentOf(line) < 200) Object.assign(above, { [indentOf(line)]: line, length: indentOf(line) + 1 });
  }
  return lines.join("\n");
}

function inPlace(own: number, previous: string, next: string, above: string[], more: boolean): string {
  const at = (column: number, text: string): string => " ".repeat(column) + text;
  const [item, key] = [`- ${UNKNOWN}`, `${UNKNOWN}: ${UNKNOWN}`];
  if (/[[,]\s*$/.test(previous)) return at(own + 1, `${UNKNOWN},`);
  if (previous.trimEnd().endsWith(":")) {
    const column = keyColumn(previous);
    if (isItem(next) && indentOf(next) >= column) return at(indentOf(next), item);
    if (indentOf(next) > column) return at(indentOf(next), key);
    return at(Math.max(own, column + 2), more ? key : UNKNOWN);
  }
  const column = Math.max(own, indentOf(next));
  const sibling = column === indentOf(next) && isItem(next) ? next : (above[column] ?? "");
  const known =
    above[column] !== undefined ||
    column === indentOf(next) ||
    above.some((line) => keyColumn(line) === column);
  // Further in than any key, it continues the value above.
  if (!known) return at(column, UNKNOWN);
  return at(column, isItem(sibling) && (column > 0 || isItem(next)) ? item : key);
}
