/** Gives a finding in a file its line. */
import type { Finding } from "./judge";

/** Finds the line where a setting's keys appear in order. Parsers keep no positions, so this is a search. */
export function locator(texts: Map<string, string>): (finding: Finding) => number | undefined {
  const split = new Map<string, string[]>();
  return ({ resource: { file = "", lines }, setting }) => {
    const all = split.get(file) ?? texts.get(file)?.toLowerCase().split("\n") ?? [];
    split.set(file, all);
    const [first, last] = [(lines?.[0] ?? 1) - 1, Math.min(lines?.[1] ?? all.length, all.length)];
    let found: number | undefined;
    for (const key of setting?.toLowerCase().match(/[\w-]+/g) ?? []) {
      const pattern = new RegExp(`^(?!\\s*(#|//)).*?(?<![\\w-])${key}(?![\\w-])`);
      let line = found ?? first;
      while (line < last && !pattern.test(all[line] ?? "")) line++;
      if (line < last) found = line;
    }
    return found === undefined ? lines?.[0] : found + 1;
  };
}
