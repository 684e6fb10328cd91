/** Whether a server lets the holder of a certificate speak to its RPC port. */
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createConnection } from "node:net";
import { join } from "node:path";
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

export const serverPair = (config: string) => ({
  cert: readFileSync(join(config, "server.pem"), "utf8"),
  key: readFileSync(join(config, "server-key.pem"), "utf8"),
});

/** `admits` for the server on `local` whose API is at this address. */
export const rpcAdmits = (system: any, address: string, pair: { cert: string; key: string }) =>
  admits(system, "127.0.0.1", Number(new URL(address).port) + 1, pair);
