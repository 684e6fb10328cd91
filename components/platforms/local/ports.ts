import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer } from "node:net";
import { HOST, type Location, memberName, memberPorts } from "./layout";

async function isFree(port: number, protocol: "tcp" | "udp"): Promise<boolean> {
  const socket =
    protocol === "tcp" ? createServer().listen(port, HOST) : createSocket("udp4").bind(port, HOST);
  const free = await once(socket, "listening").then(
    () => true,
    () => false,
  );
  await new Promise((resolve) => socket.close(() => resolve(undefined)));
  return free;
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
