/** Decides a template's conditions, so that two which ask the same thing get the same answer. */

/** The outcome of each simple question, in the order in which they were asked. */
export type Answers = Map<string, boolean>;

/** A question that has no answer yet gets one: true, unless an earlier answer rules that out. */
export function holds(condition: string, answers: Answers, depth: number = 0): boolean {
  const code = unwrap(condition.replace(/\s+/g, " ").trim());
  const part = (each: string): boolean => holds(each, answers, depth + 1);
  if (depth > 10 || code.length > 500) return answer(code, answers);
  const [verb = "", ...operands] = splitOutside(code, / /y);
  if (verb === "and" || verb === "or") return verb === "and" ? operands.every(part) : operands.some(part);
  if (/^(eq|ne)$/.test(verb) && operands.length === 2)
    return part(`${operands[0]} ${verb === "eq" ? "==" : "!="} ${operands[1]}`);
  const either = splitOutside(code, / or | ?\|\| ?/y);
  if (either.length > 1) return either.some(part);
  const both = splitOutside(code, / and | ?&& ?/y);
  if (both.length > 1) return both.every(part);
  const opposite = oppositeOf(code);
  if (opposite !== undefined) return !part(opposite);
  const bare = code.replace(/ ?\| ?bool$| ?== ?true$/i, "");
  if (bare !== code) return part(bare);
  if (/^(true|false)$/i.test(code)) return /^t/i.test(code);
  return answer(code.replaceAll("'", '"').replace(/ ?== ?/, "=="), answers);
}

function oppositeOf(code: string): string | undefined {
  const rewrites: [RegExp, string][] = [
    [/^(not\b|!)/, ""],
    [/!=/, "=="],
    [/ is not /, " is "],
    [/ not in /, " in "],
    [/ is undefined$/, " is defined"],
    [/ ?== ?false$/i, ""],
  ];
  const rewrite = rewrites.find(([pattern]) => pattern.test(code));
  return rewrite && code.replace(...rewrite);
}

function answer(question: string, answers: Answers): boolean {
  const given = answers.get(question);
  if (given !== undefined) return given;
  // One variable does not equal two constants.
  const subject = /^(.+==)["\d]/.exec(question)?.[1];
  if (subject && [...answers].some(([other, outcome]) => outcome && other.startsWith(subject))) return false;
  answers.set(question, true);
  return true;
}

function unwrap(code: string): string {
  const wrapped = code.startsWith("(") && code.endsWith(")") && splitOutside(code, /./y).length === 1;
  return wrapped ? code.slice(1, -1).trim() : code;
}

/** Splits at a separator that is in no brackets and no string. */
function splitOutside(code: string, separator: RegExp): string[] {
  const parts: string[] = [];
  let [start, depth, quote] = [0, 0, ""];
  for (let at = 0; at < code.length; at++) {
    const letter = code.charAt(at);
    if (quote) quote = letter === quote ? "" : quote;
    else if (`"'`.includes(letter)) quote = letter;
    else if ("([".includes(letter)) depth++;
    else if (")]".includes(letter)) depth--;
    else if (depth === 0 && ((separator.lastIndex = at), separator.test(code))) {
      parts.push(code.slice(start, at));
      start = separator.lastIndex;
      at = start - 1;
    }
  }
  return [...parts, code.slice(start)];
}
