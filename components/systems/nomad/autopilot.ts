/**
 * Nomad's snapshots leave autopilot's settings out. A server that starts from one has none, and once it leads
 * it imposes those of its own files on the cluster.
 */
import { ApiError } from "../../model/errors";
import type { View } from "../../rollout/driver";
import type { Call } from "../hashicorp/api";
import { AUTOPILOT_PATH, type AutopilotSettings } from "../hashicorp/autopilot";

/** The block in a server's files, as `/v1/agent/self` shows it. Durations are in nanoseconds. */
export type FileSettings = Record<string, unknown>;

export function autopilotBlock(settings: AutopilotSettings, servers: number): object {
  return {
    cleanup_dead_servers: settings.cleanupDeadServers,
    last_contact_threshold: `${settings.lastContactThresholdMs}ms`,
    max_trailing_logs: settings.maxTrailingLogs,
    server_stabilization_time: `${settings.serverStabilizationTimeSec}s`,
    min_quorum: servers,
    disable_upgrade_migration: true,
  };
}

export function isCurrent(file: FileSettings, settings: AutopilotSettings, servers: number): boolean {
  return (
    file.CleanupDeadServers === settings.cleanupDeadServers &&
    file.LastContactThreshold === settings.lastContactThresholdMs * 1e6 &&
    file.MaxTrailingLogs === settings.maxTrailingLogs &&
    file.ServerStabilizationTime === settings.serverStabilizationTimeSec * 1e9 &&
    file.MinQuorum === servers
  );
}

function hasForgotten(follower: Call): Promise<boolean> {
  return follower("GET", `${AUTOPILOT_PATH}?stale`).then(
    () => false,
    (error) => {
      if (!(error instanceof ApiError)) throw error;
      return /not initialized/.test(error.message);
    },
  );
}

/** `outdated` are the followers that started on other settings. A write of the present ones reaches them all. */
export async function reminderTasks(leader: Call, outdated: Call[]): Promise<View["tasks"]> {
  if (!(await Promise.all(outdated.map(hasForgotten))).includes(true)) return [];
  const run = async (): Promise<unknown> =>
    leader("PUT", AUTOPILOT_PATH, { body: await leader<object>("GET", AUTOPILOT_PATH) });
  return [{ description: "send autopilot's settings to the servers that lack them", when: "last", run }];
}
