/** Runs shell in a pod's container, through the API server. */
import { PassThrough } from "node:stream";
import { buffer, text } from "node:stream/consumers";
import { BlindError } from "../../../model/errors";
import { CONTAINER, type Place } from "../layout";
import type { Api } from "./api";
import { openingError } from "./tunnel";

export interface ExecOptions {
  /** It is never closed, which only newer API servers can do, so the script must read exactly this much. */
  input?: Buffer;
  timeoutMs?: number;
  container?: string;
}

const QUICK_MS = 30_000;
const MAX_ERROR_CHARACTERS = 2000;

/** Gives the script's output, and rejects if it fails. `args` are its `$1` and so on. */
export async function run(
  api: Api<Place>,
  pod: string,
  script: string,
  args: string[],
  { input, timeoutMs = QUICK_MS, container = CONTAINER }: ExecOptions = {},
): Promise<Buffer> {
  const { library, config, location } = api;
  const [stdout, stderr, stdin] = [new PassThrough(), new PassThrough(), input && new PassThrough()];
  stdin?.write(input);
  const [output, errors] = [buffer(stdout), text(stderr)];
  let session: ReturnType<InstanceType<typeof library.Exec>["exec"]> | undefined;
  let timer: NodeJS.Timeout | undefined;
  try {
    const { status, message } = await new Promise<{ status?: string; message?: string }>(
      (resolve, reject) => {
        // containerd ends the input once the output is closed, as it is when the shell becomes a redirected command.
        const command = ["sh", "-c", `${script}\nexit $?`, "sh", ...args];
        const exec = new library.Exec(config);
        session = exec.exec(
          location.namespace,
          pod,
          container,
          command,
          stdout,
          stderr,
          stdin ?? null,
          false,
          resolve,
        );
        session.then(
          (socket) => socket.on("close", () => reject(new BlindError(`the connection to ${pod} closed`))),
          (event) => reject(openingError(api, "exec", pod, event)),
        );
        timer = setTimeout(
          () => reject(new BlindError(`a command in ${pod} took more than ${timeoutMs / 1000} s`)),
          timeoutMs,
        );
      },
    );
    if (status === "Success") return await output;
    throw new Error(`in ${pod}: ${(await errors).trim().slice(-MAX_ERROR_CHARACTERS) || message}`);
  } finally {
    clearTimeout(timer);
    session?.then((socket) => socket.terminate()).catch(() => undefined);
  }
}
