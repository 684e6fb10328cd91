/** Keeps a long stream from growing the process. Left alone, V8 lets tens of megabytes of spent buffers pile up. */
import { Readable } from "node:stream";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

const COLLECT_EVERY_BYTES = 2 ** 20;

setFlagsFromString("--expose-gc");
const collect: (options: { type: "minor" }) => void = runInNewContext("gc");

export function frugal(source: Readable): Readable {
  async function* chunks(): AsyncGenerator<Buffer> {
    let bytes = 0;
    for await (const chunk of source) {
      yield chunk;
      bytes += chunk.length;
      if (bytes < COLLECT_EVERY_BYTES) continue;
      collect({ type: "minor" });
      bytes = 0;
    }
  }
  // An error that comes before the first read is thrown by that read.
  source.on("error", () => undefined);
  return Readable.from(chunks(), { objectMode: false });
}
