/** Which ports are in use. */
import { randomInt } from "node:crypto";
import { createSocket, type Socket } from "node:dgram";
import { once } from "node:events";
import { connect, createServer, type Server } from "node:net";
import { FatalError } from "../../../model/errors";
import { HOST, type Location, memberName, memberPorts } from "../layout";
import { AGENT_PORTS, BLOCKS } from "../pool-layout";
import { throwIfShortage } from "./disk";

const NEAR_BLOCKS = 12;

function hasBound(socket: Server | Socket): Promise<boolean> {
  return once(socket, "listening").then(
    () => true,
    (error: unknown) => (throwIfShortage(error), false),
  );
}

export async function isFree(port: number, protocol: "tcp" | "udp"): Promise<boolean> {
  const socket =
    protocol === "tcp" ? createServer().listen(port, HOST) : createSocket("udp4").bind(port, HOST);
  return hasBound(socket).finally(() => new Promise((resolve) => socket.close(() => resolve(undefined))));
}

export async function isListening(port: number): Promise<boolean> {
  const socket = connect(port, HOST);
  return once(socket, "connect")
    .then(
      () => true,
      (error: unknown) => (throwIfShortage(error), false),
    )
    .finally(() => socket.destroy());
}

/** Why a member that is not running could not listen, if it could not. */
export async function portProblem(location: Location, ordinal: number): Promise<string | undefined> {
  const numbers = memberPorts(location, ordinal);
  for (const { name, udp } of location.ports) {
    const port = numbers[name] ?? 0;
    if ((await isFree(port, "tcp")) && (!udp || (await isFree(port, "udp")))) continue;
    return (
      `basePort is ${location.basePort}, which gives ${memberName(location, ordinal)} port ${port}, but that port ` +
      "is taken; stop what listens there or, for a new cluster, choose another basePort"
    );
  }
  return undefined;
}

/**
 * Gives the first port of a free block for a worker. Until this process ends, it listens on a port of that
 * block, so that no other rollout picks it before the worker's agents are up.
 */
export async function claimBlock(lowest: number, taken: (number | undefined)[]): Promise<number> {
  // Near the lowest, but seldom the block that a retired worker's peers still remember.
  const start = randomInt(NEAR_BLOCKS);
  for (let step = 0; step < BLOCKS.count; step++) {
    const first = lowest + ((start + step) % BLOCKS.count) * BLOCKS.size;
    const ports = Array.from({ length: AGENT_PORTS - 1 }, (_, offset) => first + offset);
    if (taken.includes(first)) continue;
    const claim = createServer()
      .listen(first + AGENT_PORTS - 1, HOST)
      .unref();
    const claimed = await hasBound(claim);
    if (claimed && !(await Promise.all(ports.map((port) => isFree(port, "tcp")))).includes(false))
      return first;
    claim.close(() => {});
  }
  throw new FatalError(
    `ports from ${lowest} on have no room for another worker; lower size, or choose another basePort`,
  );
}
