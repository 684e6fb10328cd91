/** Runs shell in a pod's container, through the API server. */
import { PassThrough, type Readable, Writable } from "node:stream";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { CONTAINER, type Place } from "../layout";
import type { Api } from "./api";
import { asError } from "./tunnel";

export interface ExecOptions {
  input?: Readable;
  timeoutMs?: number;
}

const QUICK_MS = 15_000;
const MAX_UNSENT_BYTES = 2 ** 20;
const MAX_ERROR_CHARACTERS = 2000;

/**
 * The script's output, which ends in an error if the script fails. `args` are its `$1` and so on. The library
 * has no flow control in either direction, so that is added here.
 */
export function stream(
  { library, config, location }: Api<Place>,
  pod: string,
  script: string,
  args: string[],
  { input, timeoutMs = QUICK_MS }: ExecOptions = {},
): Readable {
  const [output, stdin] = [new PassThrough(), input && new PassThrough()];
  let [errors, paused, ended] = ["", false, false];
  const sink = (take: (chunk: Buffer) => void): Writable =>
    new Writable({ write: (chunk, _, done) => (take(chunk), done()) });
  const stdout = sink((chunk) => {
    if (output.write(chunk) || paused) return;
    paused = true;
    void session.then((socket) => socket.pause());
  });
  const stderr = sink((chunk) => (errors = (errors + chunk).slice(-MAX_ERROR_CHARACTERS)));
  const finish = (problem: string | undefined): void => {
    if (!ended) void (problem ? output.destroy(new Error(`in ${pod}: ${problem}`)) : output.end());
    ended = true;
  };
  const command = ["sh", "-c", script, "sh", ...args];
  const session = new library.Exec(config).exec(
    location.namespace,
    pod,
    CONTAINER,
    command,
    stdout,
    stderr,
    stdin ?? null,
    false,
    ({ status, message }) => finish(status === "Success" ? undefined : errors.trim() || message),
  );
  const timer = setTimeout(() => finish(`a command took more than ${timeoutMs / 1000} s`), timeoutMs);
  output.on("close", () => clearTimeout(timer));
  session
    .then(
      async (socket) => {
        if (output.destroyed) return socket.terminate();
        socket.on("close", () => finish("the connection closed"));
        output.on("close", () => socket.terminate());
        output.on("drain", () => {
          paused = false;
          socket.resume();
        });
        if (!input || !stdin) return;
        const paced = async function* (chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
          for await (const chunk of chunks) {
            while (socket.bufferedAmount > MAX_UNSENT_BYTES && !ended) await sleep(5);
            yield chunk;
          }
        };
        await pipeline(input, paced, stdin);
      },
      (event) => Promise.reject(asError(event)),
    )
    .catch((error: Error) => finish(error.message));
  return output;
}

export function run(...args: Parameters<typeof stream>): Promise<string> {
  return text(stream(...args));
}
