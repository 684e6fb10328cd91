/** The questions and orders that the rollout has for an instance's operating system. */
import type { Machine } from "../../quorum/fleet";
import { ACCESS_DIR, BOOT_FILE, HOME, type Location, dataDir } from "./layout";
import type { Run } from "./relay";
import { literal } from "./run-command";

export type Condition = Pick<Machine, "state" | "blank">;

const QUICK_MS = 10_000;
const STOP_MS = 100_000;

/** The restarts after which a server that is down again counts as unable to stay up. */
const MAX_RESTARTS = 2;

export class Host {
  private readonly unit: string;
  private readonly data: string;
  private readonly state: string;

  constructor(
    private readonly run: Run,
    { system, stateDir }: Pick<Location, "system" | "stateDir">,
    instanceId: string,
  ) {
    this.unit = `${system}.service`;
    this.data = dataDir(system, instanceId);
    this.state = `${this.data}/${stateDir}`;
  }

  async condition(): Promise<Condition> {
    const script = `
echo "Boot=$(cat ${BOOT_FILE} 2>/dev/null)"
[ -e ${literal(this.state)} ] || echo Blank=yes
systemctl show --property ActiveState,NRestarts ${this.unit} || true`;
    return readCondition(await this.run(script, QUICK_MS));
  }

  async listFiles(directory: string): Promise<string[]> {
    const path = literal(`${this.data}/${directory}`);
    const output = await this.run(
      `[ ! -d ${path} ] || find ${path} -mindepth 1 -maxdepth 1 -printf '%f\\0'`,
      QUICK_MS,
    );
    return output.split("\0").filter(Boolean);
  }

  /** The file's directory belongs to the server's user, so root follows no link there. */
  async writeFile(path: string, text: string): Promise<void> {
    await this.run(
      `printf %s ${literal(text)} | install -m 644 /dev/stdin ${literal(`${this.data}/${path}`)}`,
      QUICK_MS,
    );
  }

  /** The service's journal, after cloud-init's output if the user data did not finish. */
  logs(): Promise<string> {
    const script = `
log=$(
  grep -qsx 'done' ${BOOT_FILE} || tail -n 20 /var/log/cloud-init-output.log
  journalctl --unit ${this.unit} --lines 40 --output cat --no-pager | cut -c -400
)
for file in ${HOME}/${ACCESS_DIR}/*; do
  [ ! -s "$file" ] || log=\${log//"$(<"$file")"/[secret]}
done
printf %s "$log"`;
    return this.run(script, QUICK_MS);
  }

  async start(): Promise<void> {
    await this.run(`systemctl enable --now --no-block ${this.unit}`, QUICK_MS);
  }

  /** It also stays down after a reboot. */
  async stop(): Promise<void> {
    await this.run(`systemctl disable --now ${this.unit}`, STOP_MS);
  }
}

export function readCondition(output: string): Condition {
  const facts: Record<string, string | undefined> = Object.fromEntries(
    output.split("\n").map((line) => line.split("=", 2)),
  );
  const { Boot, Blank, ActiveState, NRestarts } = facts;
  const looping = ActiveState === "activating" && Number(NRestarts) >= MAX_RESTARTS;
  const failed = Boot === "failed" || ActiveState === "failed" || looping;
  const stopped = Boot === "done" && ActiveState === "inactive";
  return { state: failed ? "failed" : stopped ? "stopped" : "running", blank: Blank === "yes" };
}
