/** Holds the HCL 1 parser to HashiCorp's own, compiled to JavaScript. */
import { createRequire } from "node:module";
import fc from "fast-check";
import { expect, test } from "vitest";
import { HclSyntaxError, parseHcl } from "../../components/model/hcl";

const library = createRequire(__filename)("js-hcl-parser");

/** The settings as JSON, with their keys in order, or `undefined` for a refusal. */
function theirs(text: string) {
  // HashiCorp's parser drops a last assignment that has no value. One more assignment makes that an error.
  try {
    const { __end, ...settings } = JSON.parse(library.parse(`${text}\n__end = 0\n`));
    return __end === 0 ? JSON.stringify(settings) : undefined;
  } catch {
    return undefined;
  }
}

function ours(text: string) {
  try {
    return JSON.stringify(parseHcl(text, () => {}));
  } catch (error) {
    if (error instanceof HclSyntaxError) return undefined;
    throw error;
  }
}

const oneOf = (...choices: string[]) => fc.constantFrom(...choices);
const joined = (...parts: (string | fc.Arbitrary<string>)[]) =>
  fc
    .tuple(...parts.map((part) => (typeof part === "string" ? fc.constant(part) : part)))
    .map((texts) => texts.join(""));
const several = (part: fc.Arbitrary<string>, between = "") =>
  fc.array(part, { maxLength: 4 }).map((texts) => texts.join(between));

const gap = oneOf(" ", "\n", "\t", ' # a = "\n', " // {\n", " /* }\n */ ");
const quoted = joined(
  '"',
  several(
    oneOf(
      ...String.raw`a é 😀 # // /* $a { } \" \\ \n \t \a \u00e9 \U0001F600 \101 \x41 \xc3\xa9`.split(" "),
      '${f("x")}',
      "${{\n}}",
    ),
  ),
  '"',
);
const heredoc = joined(
  oneOf("<<EOF\n", "<<-EOF\n"),
  several(oneOf("a\n", '  "b\n', "    }\n", "\n", "  EOFS\n")),
  oneOf(" ", "  "),
  "EOF\n",
);
const literal = fc.oneof(
  quoted,
  heredoc,
  oneOf(..."true false 0 7 -3 017 0x1F 1.5 -0.25 .5 1e3 2.5E-2".split(" ")),
);
const { body } = fc.letrec<Record<string, string>>((tie) => {
  const nested = (part: fc.Arbitrary<string>) => fc.oneof({ maxDepth: 3 }, fc.constant(""), part);
  const block = joined("{", gap, nested(tie("body")), "}");
  const list = joined(
    "[",
    gap,
    nested(several(fc.oneof(literal, block, tie("list")), ",")),
    oneOf("", ","),
    "]",
  );
  // A name keeps one type, since neither agent takes a name that changes it.
  const item = fc.oneof(
    joined(oneOf("text", '"two words"', "é.x-1"), gap, "=", gap, quoted),
    joined(oneOf("list", "_list"), "=", list),
    joined(oneOf("block", '"block"', "acl"), oneOf("", " =", "\n"), block),
    joined("labelled ", oneOf("a ", '"b"', '"a" "c"'), block),
  );
  return { list, body: joined(several(joined(item, oneOf("", ","), gap)), "last = ", literal, gap) };
});

test("valid text gives the same settings", () => {
  fc.assert(
    fc.property(body!, (text) => {
      expect(ours(text)).toBeDefined();
      expect(ours(text)).toBe(theirs(text));
    }),
    { seed: 16, numRuns: 400 },
  );
});

test("text with one slip is refused by both, or gives the same settings", () => {
  const sound = 'a = "x"\nb = [1, "y", [2.5], { c = true }]\nd "e" {\n  f = <<EOF\n  g\nEOF\n} # h\n';
  const slips = ["", ...'"{}[]=,#/\\\n x1.-<$:*'];
  const different = [...sound].flatMap((_, at) =>
    slips
      .map((slip) => sound.slice(0, at) + slip + sound.slice(at + 1))
      .filter((text) => ours(text) !== theirs(text)),
  );
  expect(different).toEqual([]);
});

test.each([
  ["a = 1\nb = \n\n", 2],
  ['a = 1\nb = "x\nc = 2', 2],
  ["a = 1\nb = var.x\nc = 2", 2],
  ["a {\n  b = [1\n  2]\n}", 3],
  ["a = 1\nb = <<EOF\nx\ny", 2],
  ["a = 1\n/* b\nc", 2],
])("%j is refused at line %i", (text, line) => {
  expect(() => parseHcl(text, () => {})).toThrow(`at line ${line}`);
});
