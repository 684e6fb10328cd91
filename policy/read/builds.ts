/** Tells which program and release an image or an install command means. */
import { posix } from "node:path";
import { type Fact, isUnknown, UNKNOWN } from "../model/fact";
import type { Build } from "../model/subjects";
import type { Machine } from "./machine";

export type Program = "consul" | "nomad" | "elasticsearch" | "opensearch";

/** The patch number given to a tag such as `1.20`, which follows the newest release of its line. */
export const NEWEST_PATCH = 999;

const FETCHES = /^(curl|wget|apt|apt-get|yum|dnf|zypper|apk|dpkg|rpm|unzip|tar|docker|aws|gsutil|az)$/;
export const OFFICIAL_CONSUL = /^(docker\.io\/)?(hashicorp\/|library\/)?consul([:@]|$)/;

/** The program that an image or a command's path is named after. */
export function programOf(name: string): Program | undefined {
  const base = posix.basename(name.replace(/@.*/, "")).replace(/:.*/, "");
  return /^(consul|nomad|elasticsearch|opensearch)(-enterprise(-fips)?|-oss)?$/.exec(base)?.[1] as
    Program | undefined;
}

export function buildOfImage(image: Fact): Build {
  const [repository = "", tag = ""] = posix.basename(String(image.value).replace(/@.*/, "")).split(":");
  const [, line, patch] = /^v?(\d{1,3}\.\d{1,3})(\.\d{1,3})?(?![\d.])/i.exec(tag) ?? [];
  const program = programOf(repository);
  // The tag of an image with another name says nothing about the program inside.
  const value = line && program && !isUnknown(tag) ? line + (patch ?? `.${NEWEST_PATCH}`) : UNKNOWN;
  const enterprise = /enterprise/.test(repository) || /[-+_]ent\b/i.test(tag);
  const official = OFFICIAL_CONSUL.test(String(image.value));
  return {
    version: { ...image, value, cause: `${image.name} does not name a known release` },
    enterprise: enterprise || (official || value !== UNKNOWN ? false : undefined),
    product: program === "elasticsearch" || program === "opensearch" ? program : undefined,
  };
}

export interface Installed extends Build {
  /** Only a variable names it. Whatever installs it may configure it too. */
  elsewhere: boolean;
}

/** The release in a variable such as `NOMAD_VERSION`, where some command is given that release. */
function declaredVersion({ texts, commands }: Machine, program: Program): RegExpExecArray | undefined {
  const assignment = new RegExp(`^${program}_?ver(?:sion)?=v?(\\d+\\.\\d+\\.\\d+)([-+]ent)?$`, "i");
  const match = assignment.exec(texts.findLast(({ text }) => assignment.test(text))?.text ?? "");
  const isUsed = ([name = "", ...args]: string[]): boolean =>
    !/^(echo|printf|export|readonly|declare|local)$/.test(name) &&
    args.some((arg) => arg.includes(match?.[1] ?? ""));
  return match && commands.some(isUsed) ? match : undefined;
}

/** The build that a boot script downloads or installs, if it does. */
export function buildInstalled(machine: Machine, program: Program): Installed | undefined {
  const named = new RegExp(
    `(?:^|/)${program}(-enterprise)?(?:$|[=_/:-]v?(\\d+\\.\\d+\\.\\d+)?([-+]ent|%2Bent)?)`,
    "i",
  );
  // The fetching program may follow a wrapper, such as `timeout 60` or `retry`.
  const fetches = machine.commands.filter(
    (argv) =>
      !/^(echo|printf|log\w*)$/.test(argv[0] ?? "") &&
      argv.slice(0, 4).some((word) => FETCHES.test(posix.basename(word))),
  );
  const matches = fetches.flatMap((argv) =>
    argv.flatMap((arg) => {
      const match = named.exec(arg);
      const isPackage =
        argv.includes("install") &&
        match?.index === 0 &&
        !/^[a-z]+-[a-z]/.test(arg.replace("-enterprise", ""));
      return match && (match[2] || isPackage || arg.includes(`releases.hashicorp.com/${program}/`))
        ? [{ match, isPackage }]
        : [];
    }),
  );
  const best = matches.findLast(({ match }) => match[2]) ?? matches.at(-1);
  const declared = best?.match[2] ? undefined : declaredVersion(machine, program);
  if (!best && !declared) return undefined;
  const [, edition, version = declared?.[1], suffix = declared?.[2]] = best?.match ?? [];
  const name = `the installed ${program}`;
  return {
    version: {
      name,
      owner: machine.owner,
      value: version ?? UNKNOWN,
      at: version,
      cause: `${name} has no pinned version`,
    },
    elsewhere: !best,
    enterprise: Boolean(edition ?? suffix) || (version || best?.isPackage ? false : undefined),
  };
}
