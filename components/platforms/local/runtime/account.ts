/** The account that a program runs as when Pulumi runs as root and it must not. */
import { existsSync, realpathSync, statSync } from "node:fs";
import { dirname } from "node:path";
import type { Location } from "../layout";

export interface Account {
  uid: number;
  gid: number;
}

const NOBODY: Account = { uid: 65_534, gid: 65_534 };

export function accountFor({ unprivileged }: Pick<Location, "unprivileged">): Account | undefined {
  return unprivileged && process.getuid?.() === 0 ? NOBODY : undefined;
}

/** That account must pass through the cluster's folders, and need not list them. */
export function folderMode(location: Pick<Location, "unprivileged">): number {
  return accountFor(location) ? 0o711 : 0o700;
}

/** The highest folder on this path that other users cannot enter. */
export function closedFolder(path: string): string | undefined {
  const above = path === dirname(path) ? undefined : closedFolder(dirname(path));
  return above ?? (existsSync(path) && (statSync(path).mode & 0o001) === 0 ? path : undefined);
}

/** Why that account could not reach the program or its own folder, if it could not. */
export function accessProblem(location: Location, program: string): string | undefined {
  if (!accountFor(location)) return undefined;
  const problem = (closed: string, what: string, fix: string): string =>
    `${location.program} does not run as root, so it is run as nobody, who cannot enter ${closed} to reach ` +
    `${what}; run Pulumi as another user, or ${fix}`;
  const [data, code] = [
    closedFolder(location.directory),
    closedFolder(program) ?? closedFolder(realpathSync(program)),
  ];
  if (data) return problem(data, "its data", "set directory to a folder that all users can enter");
  return code && problem(code, program, "set XDG_CACHE_HOME to a folder that all users can enter");
}
