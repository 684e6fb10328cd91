/** Follows `sed` for substitutions with simple patterns. After any other edit, the lines that it may touch are unknown. */
import { UNKNOWN } from "../../model/fact";
import type { File } from "../machine";
import type { Runner } from "./runner";
import { MAX_INPUT_BYTES, tooLarge } from "../text";

interface Substitution {
  pattern: RegExp;
  replacement: string;
}

/** The parts of a pattern that mean the same in basic and extended syntax, or are not ambiguous in practice. */
const PIECE = /^\^?\.\*|\.\*\$?$|^\^|\$$|(?:\\s|\[\[:space:\]\]| )\*|#(?:\*|\\?\?)|\\\.|[^*^$[\\+?(){|]/gy;

/** A repeat takes all that it can and gives nothing back, so matching stays linear. */
function translate(piece: string, index: number): string {
  if (piece.includes(".*")) return index === 0 ? "^.*" : ".*";
  if (/^#./.test(piece)) return piece === "#*" ? "#{0,8}(?!#)" : "#?";
  return piece.endsWith("*") ? "[ \\t]{0,80}(?![ \\t])" : piece;
}

function substitutionOf(script: string): Substitution | undefined {
  const [verb, pattern = "", replacement = "", flags, extra] = script.split(script[1] ?? "/");
  const pieces = pattern.match(PIECE) ?? [];
  const simple =
    verb === "s" &&
    extra === undefined &&
    (flags === "" || flags === "g") &&
    pieces.length > 0 &&
    pieces.join("") === pattern &&
    !/[&\\]/.test(replacement);
  return simple ? { pattern: new RegExp(pieces.map(translate).join(""), flags), replacement } : undefined;
}

export function editText(shell: Runner, text: string, script: string): string {
  shell.spend(text.length);
  const lines = text.replace(/\n$/, "").split("\n");
  const substitution = substitutionOf(script);
  if (!substitution) {
    const words = (script[0] === "s" ? script.split(script[1] ?? "/")[1] : script)?.match(/\w{4,}/g) ?? [];
    return [...lines.filter((line) => !words.some((word) => line.includes(word))), UNKNOWN, ""].join("\n");
  }
  let added = 0;
  const replace = (): string => {
    added += substitution.replacement.length;
    if (added > MAX_INPUT_BYTES) throw tooLarge();
    return substitution.replacement;
  };
  const edited = lines.map((line) => line.replace(substitution.pattern, replace));
  return edited.join("\n") + (text.endsWith("\n") ? "\n" : "");
}

export function editFile(shell: Runner, path: string, script: string): void {
  const { machine } = shell;
  if (!machine.files.has(path)) machine.obscure(path, `${path} comes with the image`);
  const file = machine.files.get(path) as File;
  const text = file.text && editText(shell, file.text, script);
  machine.files.set(path, { ...file, text });
  // An edit of a packaged file shows the setting that it leaves there, though not the rest of the file.
  const setting = substitutionOf(script)?.replacement ?? "";
  const whole = path.endsWith(".hcl") ? /^\w+ *= *\S/ : /^\w+\.[\w.]+: +\S/;
  if (
    (file.hidden ?? file.appended) &&
    text === file.text &&
    /\.(hcl|ya?ml)$/.test(path) &&
    whole.test(setting)
  )
    shell.write(path, `${setting}\n`, true);
}
