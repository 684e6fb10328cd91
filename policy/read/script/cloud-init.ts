/** Unwraps user data, and follows its parts as cloud-init would. */
import { isObject, LimitError } from "../../../components/model/agent-config";
import { dig, isUnknown, items, scalar, UNKNOWN } from "../../model/fact";
import type { Shell } from "./shell";
import { orUnparsed, unpack } from "../text";
import { readYaml } from "../yaml";

const MAX_ARCHIVE_DEPTH = 8;
const MIME_HEADER = /^(content-type|mime-version):/i;

export function looksLikeUserData(text: string): boolean {
  return (
    /^\s*(#!|#cloud-(config|boothook)|## *template: *jinja|#include)/.test(text) || MIME_HEADER.test(text)
  );
}

export function boot(shell: Shell, text: string): void {
  const parts = split(text.trimStart(), 0).map((part) =>
    /^## *template: *jinja/.test(part)
      ? part.replace(/^.*\n|\{%.*?%\}/g, "").replace(/\{\{.*?\}\}/g, UNKNOWN)
      : part,
  );
  const isConfig = (part: string): boolean =>
    /^#cloud-config|^(write_files|runcmd|bootcmd):/.test(part) ||
    (!part.startsWith("#!") && /^(write_files|runcmd):/m.test(part));
  const unparsed = (what: string) => (message: string) => void shell.machine.gaps.push(`${what} ${message}`);
  const configs = parts
    .filter(isConfig)
    .map((part) => orUnparsed(() => readYaml(part), unparsed("the cloud-config")));
  const each = (key: string): unknown[] => configs.flatMap((config) => items(dig(config, key)));
  const run = (command: unknown): void => {
    if (isObject(command))
      shell.machine.gaps.push('a command has ": " in it, so YAML reads it as a map; quote it');
    else if (Array.isArray(command)) shell.command(command.map(scalar));
    else shell.script(scalar(command));
  };
  each("bootcmd").forEach(run);
  for (const file of each("write_files")) {
    const path = shell.path(scalar(dig(file, "path")));
    const content = orUnparsed(
      () => contentOf(file),
      () => `${UNKNOWN}\n`,
    );
    shell.write(path, content, dig(file, "append") === true);
  }
  for (const [device, path, type] of each("mounts").map(items)) {
    shell.command(["mount", "-t", scalar(type), scalar(device), scalar(path)]);
  }
  shell.command([
    "apt-get",
    "install",
    ...each("packages").map((entry) => items(entry).map(scalar).join("=")),
  ]);
  for (const part of parts.filter((candidate) => !isConfig(candidate))) {
    if (part.startsWith("#include")) shell.machine.gaps.push("the user data includes text from a URL");
    else if (/^#!.*(python|perl|ruby|node)|^<(powershell|script)>/.test(part)) {
      shell.machine.gaps.push("the user data has a script that is not shell");
    } else shell.script(part);
  }
  each("runcmd").forEach(run);
}

function contentOf(file: unknown): string {
  const content = dig(file, "content");
  if (content instanceof Uint8Array) return unpack(Buffer.from(content));
  if (dig(file, "source") !== undefined) return `${UNKNOWN}\n`;
  const encoded = /b(ase)?64/i.test(scalar(dig(file, "encoding")));
  if (encoded && isUnknown(content)) return `${UNKNOWN}\n`;
  return encoded ? unpack(Buffer.from(scalar(content), "base64")) : scalar(content);
}

/** The bodies in a MIME archive, or else the text itself. */
function split(text: string, depth: number): string[] {
  if (depth === 0 && !MIME_HEADER.test(text)) return [text];
  if (depth > MAX_ARCHIVE_DEPTH) throw new LimitError("has MIME archives nested too deeply; flatten them");
  const end = text.indexOf("\n\n");
  const [headers, body] = [text.slice(0, end), text.slice(end + 2)];
  const boundary = /boundary="?([^"\n;]+)/i.exec(headers)?.[1];
  if (boundary) {
    const parts = `\n${body}`.split(`\n--${boundary}`).slice(1);
    return parts.filter((part) => !part.startsWith("--")).flatMap((part) => split(part, depth + 1));
  }
  const decoded = /^content-transfer-encoding: *base64/im.test(headers)
    ? unpack(Buffer.from(body, "base64"))
    : body;
  return [
    (/cloud-config/i.test(headers) && !decoded.startsWith("#") ? "#cloud-config\n" : "") +
      decoded.trimStart(),
  ];
}
