/**
 * Parses HCL 1, which is what the agents read. The only library for it is HashiCorp's Go code compiled to
 * JavaScript, which takes longer to load than a whole check does. A property test holds this parser to that one.
 */

type Block = Record<string, unknown>;

export class HclSyntaxError extends Error {
  constructor(readonly line: number) {
    super(`invalid HCL at line ${line}`);
  }
}

/** Called for each name, value and bracket that opens, with its depth. It throws to end the parse. */
export type Guard = (depth: number) => void;

/** Each block becomes a list of objects, since only the agent knows which blocks may repeat. */
export function parseHcl(text: string, guard: Guard): Block {
  return new Parser(text, guard).body(0);
}

const FILLER = /[ \t\r\n]+|(?:#|\/\/)[^\n]*|\/\*[^]*?\*\//y;
const ASCII_NAME = /[A-Za-z_][\w.-]*(?![\w.\u0080-\uffff-])/y;
const NUMBER = /-?0[xX][\da-fA-F]+|(?:-?\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?/y;
const PLAIN_TEXT = /[^"\\\n$]+|\$(?!\{)/y;
const ESCAPES =
  /(?:\\(?:[0-3][0-7]{2}|x[\da-fA-F]{2}))+|\\(?:[abfnrtv\\"]|u[\da-fA-F]{4}|U00(?:0[\da-fA-F]|10)[\da-fA-F]{4})/y;
const LETTERS: Block = {
  a: "\x07",
  b: "\b",
  f: "\f",
  n: "\n",
  r: "\r",
  t: "\t",
  v: "\v",
  "\\": "\\",
  '"': '"',
};

class Parser {
  private at = 0;

  constructor(
    private readonly text: string,
    private readonly guard: Guard,
  ) {}

  body(depth: number): Block {
    const items = new Map<string, unknown>();
    while (!(depth === 0 ? this.next() === undefined : this.accept("}"))) {
      const [key, value] = this.item(depth);
      const earlier = items.get(key);
      if (Array.isArray(earlier) && Array.isArray(value)) for (const each of value) earlier.push(each);
      else items.set(key, value);
      this.accept(",");
    }
    return Object.fromEntries([...items].sort(([a], [b]) => (a < b ? -1 : 1)));
  }

  private item(depth: number): [string, unknown] {
    const key = this.key(depth);
    if (this.accept("=")) {
      const isBlock = this.next() === "{";
      const value = this.value(depth);
      return [key, isBlock ? [value] : value];
    }
    const labels: string[] = [];
    while (this.next() !== "{") labels.push(this.key(depth));
    return [key, labels.reduceRight((inner: unknown, label) => [{ [label]: inner }], [this.value(depth)])];
  }

  private key(depth: number): string {
    this.guard(depth);
    if (this.next() === '"') return this.quoted();
    // The pattern for every alphabet is slow to compile, and seldom needed.
    const name = this.match(ASCII_NAME) ?? this.match(new RegExp("[\\p{L}_][\\p{L}\\p{Nd}_.-]*", "uy"));
    return name === undefined || name === "true" || name === "false" ? this.fail() : name;
  }

  private value(depth: number): unknown {
    const first = this.next();
    this.guard(first === "{" || first === "[" ? depth + 1 : depth);
    if (this.accept("{")) return this.body(depth + 1);
    if (this.accept("[")) return this.list(depth + 1);
    if (first === '"') return this.quoted();
    if (first === "<") return this.heredoc();
    const word = this.match(NUMBER) ?? this.match(ASCII_NAME);
    if (word === "true" || word === "false") return word === "true";
    const number = toNumber(word ?? "none");
    return Number.isFinite(number) ? number : this.fail();
  }

  private list(depth: number): unknown[] {
    const items: unknown[] = [];
    while (!this.accept("]")) {
      if (this.accept(",")) continue;
      const item = this.value(depth);
      items.push(item);
      // HCL 1 needs no comma after a list within a list.
      if (!Array.isArray(item) && this.next() !== "," && this.next() !== "]") this.fail();
    }
    return items;
  }

  private quoted(): string {
    let value = "";
    for (this.at++; this.text[this.at] !== '"';) {
      const escape = this.match(ESCAPES);
      value += escape ? unescape(escape) : (this.match(PLAIN_TEXT) ?? this.interpolation());
    }
    this.at++;
    return value;
  }

  /** `${…}` stays as it is written, quotes and newlines included. */
  private interpolation(): string {
    const { text, at: start } = this;
    if (!text.startsWith("${", start)) this.fail();
    for (let end = start + 1, open = 0; end < text.length; end++) {
      if (text[end] === "{") open++;
      else if (text[end] === "}" && --open === 0) return text.slice(start, (this.at = end + 1));
    }
    return this.fail();
  }

  private heredoc(): string {
    const start = this.at;
    const opening = this.match(/<<-?[\w\u0080-\uffff]+\n/y) ?? this.fail();
    const indented = opening[2] === "-";
    // HCL 1 takes a `<<-` marker for the end only where something indents it.
    const marker = opening.slice(indented ? 3 : 2, -1);
    const closing = new RegExp(`\\n([ \\t]${indented ? "+" : "*"})${marker}(?=\\n|$)`, "g");
    closing.lastIndex = this.at - 1;
    const end = closing.exec(this.text) ?? this.fail(start);
    const [content, indent] = [this.text.slice(this.at, end.index + 1), String(end[1])];
    this.at = closing.lastIndex;
    if (!indented) return content + indent;
    const lines = content.split("\n").slice(0, -1);
    if (!lines.every((line) => line.startsWith(indent))) return content;
    return lines.map((line) => `${line.slice(indent.length)}\n`).join("");
  }

  /** The first character after any space and comments. */
  private next(): string | undefined {
    while (this.match(FILLER));
    return this.text[this.at];
  }

  private accept(mark: string): boolean {
    if (this.next() !== mark) return false;
    this.at++;
    return true;
  }

  private match(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.at;
    const found = pattern.exec(this.text)?.[0];
    this.at += found?.length ?? 0;
    return found;
  }

  private fail(at: number = this.at): never {
    throw new HclSyntaxError(this.text.trimEnd().slice(0, at).split("\n").length);
  }
}

function toNumber(word: string): number {
  if (word.startsWith("-")) return 0 - toNumber(word.slice(1));
  return Number(/^0\d+$/.test(word) ? `0o${word}` : word);
}

function unescape(escape: string): string {
  const kind = String(escape[1]);
  if (kind in LETTERS) return String(LETTERS[kind]);
  if (kind === "u" || kind === "U") return String.fromCodePoint(parseInt(escape.slice(2), 16));
  // Octal and hexadecimal escapes are the bytes of UTF-8.
  const codes = escape.split("\\").slice(1);
  return String(Buffer.from(codes.map((code) => Number(code.startsWith("x") ? `0${code}` : `0o${code}`))));
}
