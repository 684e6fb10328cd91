/** Whether a server lets the holder of a certificate speak to its RPC port. */
import { once } from "node:events";
import { createConnection } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "node:tls";
import type { SystemName } from "../support/api";

/** The byte with which each system's agents ask for TLS. */
const TLS_BYTE = { consul: 3, nomad: 4 };

export async function admits(
  system: SystemName,
  host: string,
  port: number,
  pair: { cert: string; key: string },
) {
  const raw = createConnection({ host, port });
  await once(raw, "connect");
  raw.write(Buffer.from([TLS_BYTE[system]]));
  // Under TLS 1.2 a refused certificate fails the handshake itself.
  const socket = connect({ socket: raw, ...pair, rejectUnauthorized: false, maxVersion: "TLSv1.2" });
  const outcome = once(socket, "secureConnect").then(
    () => true,
    () => false,
  );
  const stalled = sleep(10_000, undefined, { ref: false }).then(() =>
    Promise.reject(new Error("no handshake")),
  );
  return Promise.race([outcome, stalled]).finally(() => socket.destroy());
}
