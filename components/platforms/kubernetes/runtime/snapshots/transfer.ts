/** Moves a file to or from a pod. It goes in pieces, because the client's exec has no flow control. */
import type { Place } from "../../layout";
import type { Api } from "../api";
import { run } from "../exec";

const PIECE_BYTES = 4 * 2 ** 20;

/** `undefined` if there is no such file. */
export async function download(
  api: Api<Place>,
  pod: string,
  path: string,
): Promise<AsyncIterable<Buffer> | undefined> {
  const size = Number.parseInt(String(await run(api, pod, '[ ! -f "$1" ] || stat -Lc %s "$1"', [path])));
  async function* pieces(): AsyncGenerator<Buffer> {
    for (let index = 0; index * PIECE_BYTES < size; index++) {
      const piece = await run(api, pod, `dd if="$1" bs=${PIECE_BYTES} skip=${index} count=1`, [path]);
      if (piece.length !== Math.min(PIECE_BYTES, size - index * PIECE_BYTES))
        throw new Error(`a part of ${path} was lost on its way from ${pod}`);
      yield piece;
    }
  }
  return Number.isNaN(size) ? undefined : pieces();
}

export async function upload(
  api: Api<Place>,
  pod: string,
  path: string,
  content: AsyncIterable<Buffer>,
): Promise<void> {
  await run(api, pod, 'umask 077 && : >"$1"', [path]);
  let [held, bytes]: [Buffer[], number] = [[], 0];
  async function send(): Promise<void> {
    await run(api, pod, `head -c ${bytes} >>"$1"`, [path], { input: Buffer.concat(held) });
    [held, bytes] = [[], 0];
  }
  for await (const chunk of content) {
    held.push(chunk);
    bytes += chunk.length;
    if (bytes >= PIECE_BYTES) await send();
  }
  if (bytes > 0) await send();
}
