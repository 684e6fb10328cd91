/** Reaches into a pod through the API server. */
import { Duplex, PassThrough } from "node:stream";
import { connect as connectTls } from "node:tls";
import type { Socket } from "node:net";
import type { buildConnector } from "undici";
import type { Access } from "../../../quorum/fleet";
import { tlsOptions } from "../../../quorum/http";
import type { Place } from "../layout";
import type { Api } from "./api";

/** The time allowed for a port-forward to open, on top of a request's own. */
export const TUNNEL_MS = 3000;

const HANDSHAKE_MS = 15_000;

/** A WebSocket rejects with an event, which is no `Error`. */
export function asError(event: { message?: string }): Error {
  return new Error(`the API server did not reach the pod: ${event.message}`);
}

/**
 * Connects by port-forward to the pod that the host name starts with. Unlike the API server's proxy, it keeps
 * TLS end to end, so the member's certificate is verified and the token is seen by nobody else.
 */
export function tunnel(api: Api<Place>, access: Access): buildConnector.connector {
  const { tls } = access;
  return ({ hostname, port }, callback) => {
    forward(api, hostname.split(".")[0] ?? "", Number(port)).then(
      (stream) => {
        if (!tls) return callback(null, Object.assign(stream, { ref() {}, unref() {} }) as Socket);
        const socket = connectTls({ socket: stream, ...tlsOptions(access), servername: tls.serverName });
        const fail = (error: Error): void => {
          stream.destroy();
          callback(error, null);
        };
        const timer = setTimeout(
          () => socket.destroy(new Error("the TLS handshake timed out")),
          HANDSHAKE_MS,
        );
        socket.once("error", fail).once("close", () => clearTimeout(timer));
        socket.once("secureConnect", () => {
          clearTimeout(timer);
          callback(null, socket.off("error", fail));
        });
      },
      (error) => callback(asError(error), null),
    );
  };
}

async function forward(
  { library, config, location }: Api<Place>,
  pod: string,
  port: number,
): Promise<Duplex> {
  const [incoming, outgoing, errors] = [new PassThrough(), new PassThrough(), new PassThrough()];
  const opened = await new library.PortForward(config).portForward(
    location.namespace,
    pod,
    [port],
    incoming,
    errors,
    outgoing,
  );
  const socket = typeof opened === "function" ? opened() : opened;
  const stream = new Duplex({
    read() {},
    write: (chunk, _, done) => outgoing.write(chunk, done),
    destroy(error, done) {
      socket?.terminate();
      done(error);
    },
  });
  incoming.on("data", (chunk) => stream.push(chunk));
  errors.on("data", (chunk) =>
    stream.destroy(new Error(`nothing answers on port ${port}: ${chunk}`.replace(/: .*: /s, ": "))),
  );
  socket?.on("close", () => stream.push(null));
  return stream;
}
