/** The systemd services of an instance. */
import { join } from "shlex";

/** Where a service gets its program and its files. */
export interface Source {
  group: string;
  region: string;
  version: string;
  /** The release archive's folder below `releasesUrl`, its file name, and its SHA-256 if the user pinned it. */
  folder: string;
  archive: string;
  checksum?: string;
  releasesUrl: string;
  configVersion: number;
  secretsVersion: number;
  /** `Stored.digest` of those versions. */
  digest: string;
  /** Its member has a data volume. */
  onVolume?: boolean;
}

export interface Service {
  name: string;
  /** Whether it runs as a user of its own name. */
  user: boolean;
  /** The script that its unit runs as root. */
  script: [path: string, text: string];
  unit: string;
}

export interface Unit {
  name: string;
  role: string;
  env: Record<string, string>;
  prepare: string;
  command: string[];
  /** False for an agent that runs workloads. It is root, and they outlive it. */
  confined: boolean;
  /** The service that starts before it, and stops after it. */
  after?: string;
  /** `SystemProfile.stopStatus`. */
  stopStatus?: number;
}

/** A `+` lifts a unit's limits, but leaves it in a mount namespace, and what it mounts would go with that. */
const IN_HOST_MOUNTS = "/usr/bin/nsenter --target 1 --mount";

export function unit({ name, role, env, prepare, command, confined, after, stopStatus }: Unit): string {
  // systemd would expand a % in a value.
  const environment = Object.entries(env).map(
    ([key, value]) => `Environment=${JSON.stringify(`${key}=${value}`).replaceAll("%", "%%")}\n`,
  );
  const limits = confined
    ? "NoNewPrivileges=yes\nProtectSystem=full\nProtectHome=yes\nPrivateTmp=yes"
    : "KillMode=process\nLimitNPROC=infinity\nTasksMax=infinity\nOOMScoreAdjust=-1000";
  return `[Unit]
Description=${name} ${role}
Wants=network-online.target
After=network-online.target${after ? ` ${after}.service` : ""}
StartLimitIntervalSec=0

[Service]
User=${confined ? name : "root"}
Group=${confined ? name : "root"}
${environment.join("")}ExecStartPre=+${IN_HOST_MOUNTS} ${prepare}
ExecStart=${join(command)}
${stopStatus ? `SuccessExitStatus=${stopStatus}\n` : ""}Restart=on-failure
RestartSec=5
TimeoutStartSec=15min
LimitNOFILE=65536
${limits}

[Install]
WantedBy=multi-user.target
`;
}

/** A script of ours that runs as root for as long as the instance does. It stops after the services in `watched`. */
export function helperService(name: string, path: string, script: string, watched: string[]): Service {
  const text = `[Unit]
Description=${name}
Wants=network-online.target
After=network-online.target
${watched.map((other) => `Before=${other}.service\n`).join("")}StartLimitIntervalSec=0

[Service]
ExecStart=${path}
Restart=on-failure
RestartSec=5

[Install]
WantedBy=multi-user.target
`;
  return { name, user: false, script: [path, script], unit: text };
}
