/** Cuts a template into text and tags, whichever of Terraform, Jinja, ERB and Go wrote it. */
import { LimitError } from "../../../components/model/agent-config";
import type { Dialects } from "./dialects";

const MAX_TAGS = 20_000;
/** An opening mark that is not closed within this many characters is text. */
const MAX_TAG_LENGTH = 4000;

/**
 * `case` opens a conditional with no first branch, `keep` a block whose body is printed as it is, and `drop` one
 * whose body is not printed there.
 */
export type Verb = "text" | "print" | "if" | "elif" | "else" | "case" | "loop" | "keep" | "drop" | "end";

export interface Tag {
  verb: Verb;
  /** The text, expression or condition. */
  code: string;
  line: number;
  /** Its value is in the text before a machine gets it. */
  early: boolean;
}

type Statement = [Verb, string];

/** How much white space a tag takes with it on one side. */
type Trim = "all" | "line" | undefined;

interface Found {
  statements: Statement[];
  end: number;
  before?: Trim;
  after?: Trim;
}

export function tagsOf(text: string, dialects: Dialects): Tag[] {
  const { terraform, jinja, erb } = dialects;
  const marks = [
    terraform && "\\$\\$[{(A-Z]|%%\\{|[$%]\\{",
    jinja && "\\{%|(?<!\\$)\\{#",
    erb && "<%",
    "\\{\\{",
  ];
  const opening = new RegExp(marks.filter(Boolean).join("|"), "g");
  const tags: Tag[] = [];
  let [start, counted, line, count] = [0, 0, 1, 0];
  const add = (verb: Verb, code: string, at: number, early: boolean = false): void => {
    for (; counted < at; counted++) if (text[counted] === "\n") line++;
    tags.push({ verb, code, line, early });
  };
  for (let match; (match = opening.exec(text));) {
    if (++count > MAX_TAGS) throw new LimitError(`is a template with more than ${MAX_TAGS} tags; split it`);
    const found = tagAt(text, match.index, match[0], dialects);
    if (!found) continue;
    const [from, to] = extent(text, start, match.index, found);
    add("text", text.slice(start, from), start);
    for (const [verb, code] of found.statements)
      add(verb, code, match.index, verb === "print" && dialects.rendersEarly(match[0]));
    count += Math.max(0, found.statements.length - 1);
    start = opening.lastIndex = to;
  }
  add("text", text.slice(start), start);
  return tags;
}

/** Where a tag begins and ends, with the white space that it removes. A statement alone on its line removes the line. */
function extent(text: string, floor: number, start: number, found: Found): [number, number] {
  let [from, to] = [start, found.end];
  while (from > floor && " \t".includes(text.charAt(from - 1))) from--;
  while (to < text.length && " \t".includes(text.charAt(to))) to++;
  const alone = (from === 0 || text[from - 1] === "\n") && (to === text.length || text[to] === "\n");
  const prints = found.statements.some(([verb]) => verb === "print" || verb === "text");
  let { before, after } = found;
  if (alone && !prints && before !== "all" && after !== "all") before = after = "line";
  // What such an expression prints brings its own line breaks.
  if (alone && prints && /\b(include|template|toYaml|tpl)\b/.test(found.statements[0]?.[1] ?? ""))
    before = after = undefined;
  if (before === "all") while (from > floor && /\s/.test(text.charAt(from - 1))) from--;
  if (after === "all") while (/\s/.test(text.charAt(to))) to++;
  if (after === "line" && text[to] === "\n") to++;
  return [before ? from : start, after ? to : found.end];
}

function tagAt(text: string, start: number, mark: string, dialects: Dialects): Found | undefined {
  if (mark.length === 3) return { statements: [["text", mark.slice(1)]], end: start + 3 };
  const rest = text.slice(start + 2, start + MAX_TAG_LENGTH);
  const closing = { "{{": "}}", "{%": "%}", "{#": "#}", "<%": "%>" }[mark] ?? "}";
  const plain = mark === "{#" || mark === "<%" || /^-? ?\/\*/.test(rest);
  const length = plain ? rest.indexOf(closing) : closeOf(rest, closing);
  if (length < 0) return undefined;
  const [, left, inner = "", right] = /^([-~+]?)([^]*?)([-~+]?)$/.exec(rest.slice(0, length)) ?? [];
  const trim = (sign?: string): Trim =>
    sign === "~" || (sign === "-" && mark === "<%") ? "line" : sign === "-" ? "all" : undefined;
  const found = { end: start + 2 + length + closing.length, before: trim(left), after: trim(right) };
  const code = inner.trim();
  if (mark === "{%" && code === "raw") {
    const close = /\{%[-+]?\s*endraw\s*[-+]?%\}|$/.exec(text.slice(found.end)) as RegExpExecArray;
    const raw = text.slice(found.end, found.end + close.index);
    return { statements: [["text", raw]], end: found.end + close.index + close[0].length };
  }
  const statements = statementsOf(mark, code, dialects);
  return statements && { ...found, statements };
}

/** Where the closing mark is, past any strings and nested braces. */
function closeOf(text: string, closing: string): number {
  let depth = 0;
  for (const { 0: token, index } of text.matchAll(/\\.|"(?:[^"\\\n]|\\.){0,300}"|'[^'\n]{0,300}'|[{}%]/g)) {
    if (depth === 0 && text.startsWith(closing, index)) return index;
    if (token === "{") depth++;
    if (token === "}") depth = Math.max(0, depth - 1);
  }
  return text.indexOf(closing);
}

function statementsOf(mark: string, code: string, dialects: Dialects): Statement[] | undefined {
  if (mark === "{#") return [];
  if (mark === "<%") return erbStatements(code);
  if (mark === "${") return dialects.leftToShell(code) ? undefined : [["print", code]];
  if (mark === "{{") return goStatements(code);
  // `%{http_code}` is curl's.
  if (mark === "%{" && !/^(if|else|endif|for|endfor)\b/.test(code)) return undefined;
  return jinjaStatements(code);
}

function split(code: string): [string, string] {
  const word = /^(else if|else with|[a-z]+)(?![\w.-])/.exec(code)?.[0] ?? "";
  return [word, code.slice(word.length).trim()];
}

/** Terraform's directives are a subset of these. */
function jinjaStatements(code: string): Statement[] {
  const [word, rest] = split(code);
  if (word === "if" || word === "elif" || word === "else") return [[word, rest]];
  if (word === "for") return [["loop", rest]];
  if (word.startsWith("end")) return [["end", ""]];
  if (word === "include" || word === "extends") return [["print", "include"]];
  if (/^(block|filter|with|autoescape|call)$/.test(word)) return [["keep", ""]];
  return word === "macro" || (word === "set" && !rest.includes("=")) ? [["drop", ""]] : [];
}

/** Anything that is not one of Go's actions is an expression, as all of Jinja's and Mustache's are. */
function goStatements(code: string): Statement[] {
  const [word, rest] = split(code);
  if ((word === "if" || word === "with") && rest) return [["if", rest]];
  if (word.startsWith("else")) return [[rest ? "elif" : "else", rest]];
  if (word === "range" && /^[\s(]*[$.a-z]/.test(rest)) return [["loop", rest]];
  if (word === "end" && !rest) return [["end", ""]];
  if (/^(define|block) +"/.test(code)) return [[word === "block" ? "keep" : "drop", ""]];
  if (/^(ansible_managed *\| *comment|\/\*|\$\w+ *:?= |fail )/.test(code)) return [];
  const [, newline, width] = /\| *(n?)indent (\d{1,2})\b/.exec(code) ?? [];
  const margin: Statement[] = width ? [["text", (newline ? "\n" : "") + " ".repeat(Number(width))]] : [];
  return [...margin, ["print", code]];
}

function erbStatements(code: string): Statement[] {
  if (code.startsWith("#")) return [];
  if (code.startsWith("=")) return [["print", code.replace(/^=+\s*/, "")]];
  const lines = code.replace(/\bdo( *\|[^|]*\|)? (?=[^|])| (?=end$)/gm, "$&\n").split(/[\n;]/);
  return lines.flatMap((each): Statement[] => {
    const line = each.trim().replace(/^[@\w]+ *= *(?=(if|unless|case|begin)\b)/, "");
    const [word, rest] = split(line.replace(/ then$/, ""));
    const opens = /(\bdo|\{) *(\|[^|]*\|)?$/.test(line);
    // BOSH's `if_p("name") do ... end.else do ... end`.
    if (line.startsWith("end.else")) return [["else", ""]];
    if (/^(end\b|\})/.test(line)) return [["end", ""]];
    if (line.startsWith("#")) return [];
    if (word === "if" || word === "unless") return [["if", word === "if" ? rest : `not (${rest})`]];
    if (word === "elsif") return [["elif", rest]];
    if (word === "when") return [["elif", `case == ${rest}`]];
    if (word === "else" || word === "case") return [[word, ""]];
    if (opens && line.startsWith("if_")) return [["if", line.replace(/ *(\bdo|\{) *(\|[^|]*\|)?$/, "")]];
    if (word === "begin" || word === "def") return [[word === "def" ? "drop" : "keep", ""]];
    return opens || /^(for|while|until)$/.test(word) ? [["loop", line]] : [];
  });
}
