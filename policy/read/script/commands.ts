/** What the commands of a boot script do to the model of their machine. */
import { posix } from "node:path";
import { UNKNOWN } from "../../model/fact";
import { compose } from "./docker";
import { launch } from "./launch";
import { splitAssignment } from "../machine";
import { editFile, editText } from "./sed";
import type { Runner } from "./runner";
import { orUnparsed, unpack } from "../text";

/** Takes a command's arguments and input, and returns what it prints. */
type Command = (shell: Runner, args: string[], input: string) => string;

const WRAPPERS = /^(sudo|exec|nohup|env|command|time|setsid|nice|dumb-init|tini)$/;
/** Commands that name a path without changing what is in it. */
const HARMLESS =
  /^(mkdir|chown|chmod|chgrp|chcon|restorecon|setfacl|touch|ls|stat|grep|pgrep|pkill|head|tail|find|logger|useradd|adduser|usermod|systemctl|service|consul|nomad|mount|set|diff|which)$/;

export function perform(shell: Runner, argv: string[], input: string): string {
  const [path = "", ...args] = argv;
  const name = posix.basename(path);
  shell.machine.commands.push(argv);
  const command = COMMANDS.get(name);
  if (command) return command(shell, args, input);
  if (WRAPPERS.test(name)) return unwrap(shell, args, input);
  if (name === "docker-compose" || (name === "docker" && args[0] === "compose")) return compose(shell, args);
  const script = path.includes("/") ? shell.machine.files.get(shell.path(path)) : undefined;
  if (script?.text.startsWith("#!")) return shell.script(script.text, args);
  if (!/^(p?grep|pkill|logger)$/.test(name) && launch(shell, argv)) return "";
  const fetchesKey = args.some((arg) => /\.(pem|crt|key|p12|hclic)$/.test(arg));
  if (!HARMLESS.test(name) && !fetchesKey) {
    for (const arg of args) {
      const target =
        /(?:^|[=:]|^-\w)(\/[^:\s]*)$/.exec(arg)?.[1] ??
        (/^[\w.-]+\.(hcl|json|yml)$|^\.$/.test(arg) ? arg : "");
      if (target)
        shell.machine.obscure(shell.path(target), `a command writes to ${shell.path(target)} at boot`);
    }
  }
  return `${UNKNOWN}\n`;
}

function unwrap(shell: Runner, args: string[], input: string): string {
  let start = 0;
  for (; /^-|^\w+=/.test(args[start] ?? ""); start++) {
    declare(shell, [String(args[start])], "");
    if (/^-[ugn]$/.test(String(args[start]))) start++;
  }
  return start < args.length ? shell.nested(() => shell.command(args.slice(start), input)) : "";
}

function operands(args: string[]): string[] {
  return args.filter((arg) => arg === "-" || !arg.startsWith("-"));
}

function unescape(text: string): string {
  return text.replace(/\\([nt\\"])/g, (_, letter: string) => ({ n: "\n", t: "\t" })[letter] ?? letter);
}

const declare: Command = (shell, args) => {
  for (const arg of args) if (/^\w+=/.test(arg)) shell.assign(...splitAssignment(arg));
  return "";
};

const cat: Command = (shell, args, input) => {
  const read = (name: string): string => {
    const file = shell.machine.files.get(shell.path(name));
    shell.spend(file?.text.length ?? 0);
    return file ? file.text + (file.hidden ? `${UNKNOWN}\n` : "") : `${UNKNOWN}\n`;
  };
  const names = operands(args);
  return names.length === 0 ? input : names.map((name) => (name === "-" ? input : read(name))).join("");
};

const echo: Command = (_, args) => {
  const flags = /^-[neE]+$/.test(args[0] ?? "") ? String(args[0]) : "";
  const text = args.slice(flags ? 1 : 0).join(" ");
  return (flags.includes("e") ? unescape(text) : text) + (flags.includes("n") ? "" : "\n");
};

const printf: Command = (shell, args) => {
  const [format = "", ...values] = args[0] === "--" ? args.slice(1) : args;
  let output = "";
  let used = 0;
  do {
    shell.spend(format.length);
    output += unescape(format).replace(/%[%sdb]/g, (code) => (code === "%%" ? "%" : (values[used++] ?? "")));
  } while (used > 0 && used < values.length);
  return output;
};

const tee: Command = (shell, args, input) => {
  for (const name of operands(args))
    shell.write(name, input, args.includes("-a") || args.includes("--append"));
  return input;
};

const copy: Command = (shell, args, input) => {
  if (args.includes("-d")) return "";
  const names = operands(args.filter((_, index) => !/^-[mog]$/.test(args[index - 1] ?? "")));
  const target = names.pop() ?? "";
  const { files } = shell.machine;
  for (const name of names) {
    const from = shell.path(name);
    const wildcard = /\/(\*[.\w]*|\.)$/.exec(name);
    const directory = wildcard?.[1] === "." ? from : posix.dirname(from);
    shell.spend(0, wildcard ? files.size : 0);
    const sources = wildcard ? shell.machine.list(directory).map(([path]) => path) : [from];
    if (wildcard && (sources.length === 0 || files.get(directory)?.hidden)) {
      shell.machine.obscure(
        shell.path(target),
        `${shell.path(target)} is filled from files that are not shown`,
      );
    }
    for (const source of sources) {
      const intoDirectory = target.endsWith("/") || /^(\.d)?$/.test(posix.extname(target));
      const to = shell.path(
        intoDirectory && source !== "/dev/stdin" ? posix.join(target, posix.basename(source)) : target,
      );
      const file = files.get(source);
      if (file) files.set(to, file);
      else shell.write(to, source === "/dev/stdin" ? input : `${UNKNOWN}\n`, false);
    }
  }
  return "";
};

const sed: Command = (shell, args, input) => {
  const listed = args.filter((_, index) => args[index - 1] === "-e");
  const rest = operands(args.filter((_, index) => args[index - 1] !== "-e"));
  const scripts = listed.length > 0 ? listed : rest.splice(0, 1);
  if (!args.some((arg) => /^(-[Er]?i|--in-place)/.test(arg)))
    return scripts.reduce((text, script) => editText(shell, text, script), cat(shell, rest, input));
  for (const name of rest) for (const script of scripts) editFile(shell, shell.path(name), script);
  return "";
};

const test: Command = (shell, args) => {
  const words = args.filter((arg) => arg !== "]");
  const [left = "", operator = "", right = ""] = words;
  if (words.some((word) => word.includes(UNKNOWN) || word.includes("*"))) return "";
  if (words.length === 2 && /^-[nz]$/.test(left)) shell.status = (operator === "") === (left === "-z");
  if (words.length === 3 && /^(==?|-eq|!=|-ne)$/.test(operator)) {
    shell.status = (left === right) === /^(=|-eq)/.test(operator);
  }
  return "";
};

const interpret: Command = (shell, args, input) => {
  const inline = args.findIndex((arg) => /^-[a-z]*c[a-z]*$/.test(arg));
  const [first, ...rest] = operands(args.slice(inline + 1));
  if (inline >= 0) return shell.script(first ?? "", args.slice(args.indexOf(first ?? "") + 2), input);
  return shell.script(first === undefined ? input : cat(shell, [first], input), rest);
};

const source: Command = (shell, [name = ""]) => {
  const file = shell.machine.files.get(shell.path(name));
  if (!file || file.hidden) shell.env.hidden = "a script reads variables from a file that is not shown";
  return shell.script(file?.text ?? "");
};

const outcome =
  (status: boolean): Command =>
  (shell) => {
    shell.status = status;
    return "";
  };

const COMMANDS = new Map<string, Command>(
  Object.entries<Command>({
    "export declare local readonly typeset": declare,
    "cp mv install": copy,
    "sh bash ash dash su": interpret,
    ". source": source,
    "[ test": test,
    "true :": outcome(true),
    false: outcome(false),
    cat,
    echo,
    printf,
    tee,
    sed,
    jq: (shell, args, input) => {
      const [filter, ...names] = operands(args);
      return filter === "." ? cat(shell, names, input) : `${UNKNOWN}\n`;
    },
    eval: (shell, args) => shell.script(args.join(" ")),
    read: (shell, args, input) => {
      const names = operands(args).filter((arg) => /^\w+$/.test(arg));
      for (const name of names) shell.assign(name, names.length === 1 && input ? input.trimEnd() : UNKNOWN);
      return "";
    },
    cd: (shell, [directory = "/"]) => {
      shell.cwd = shell.path(directory);
      return "";
    },
    rm: (shell, args) => {
      for (const name of operands(args)) shell.machine.files.delete(shell.path(name));
      return "";
    },
    envsubst: (shell, _, input) =>
      input.replace(/\$\{(\w+)\}|\$(\w+)/g, (_all, braced?: string, bare?: string) => {
        const value = shell.env.values.get(braced ?? bare ?? "") ?? UNKNOWN;
        shell.spend(value.length);
        return value;
      }),
    // `unpack` removes every layer at once, so whatever follows in the pipeline finds plain text.
    "base64 gunzip gzip zcat": (shell, args, input) => {
      const text = cat(shell, args, input);
      if (text.includes(UNKNOWN) || args.some((arg) => arg.startsWith("-w"))) return `${UNKNOWN}\n`;
      return orUnparsed(
        () => unpack(Buffer.from(text)),
        () => text,
      );
    },
  }).flatMap(([names, command]) => names.split(" ").map((name): [string, Command] => [name, command])),
);
