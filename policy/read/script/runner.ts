/** What a command may ask of the shell that follows it. */
import type { Machine, Variables } from "../machine";

export interface Runner {
  readonly machine: Machine;
  readonly source: string | undefined;
  readonly conditional: boolean;
  cwd: string;
  env: Variables;
  status: boolean | undefined;
  script(text: string, args?: string[], input?: string): string;
  command(argv: string[], input?: string): string;
  path(name: string): string;
  assign(name: string, value: string): void;
  write(name: string, text: string, append: boolean): void;
  spend(bytes: number, steps?: number): void;
  nested(body: () => string): string;
}
