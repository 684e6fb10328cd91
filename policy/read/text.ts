/** Turns bytes into text, within the limit on size. */
import { ConfigError, LimitError } from "../../components/model/agent-config";

export const MAX_INPUT_BYTES = 10 * 1024 * 1024;

export function tooLarge(): LimitError {
  return new LimitError("is larger than 10 MB once unpacked; split it, or leave out its bulk data");
}

/** Each parser takes some hundred bytes for a line or an item, however short that is. */
const MAX_PIECES = 1_000_000;

/** Refuses a text with more lines, items and blocks than a parser can hold. */
export function checkSize(text: string, limit: number = MAX_PIECES, separator: RegExp = /[\n,[{]/g): void {
  if (text.length <= limit) return;
  separator.lastIndex = 0;
  for (let count = 0; separator.test(text);) if (++count > limit) throw tooMany(limit);
}

export function tooMany(limit: number, what: string = "lines, items or words"): LimitError {
  return new LimitError(`has more than ${limit} ${what}; split it, or leave out its bulk data`);
}

/** The text in these bytes, through any layers of gzip and base64. */
export function unpack(input: Buffer): string {
  let bytes = input;
  for (let layer = 0; layer < 8; layer++) {
    if (bytes.length > MAX_INPUT_BYTES) throw tooLarge();
    if (bytes[0] === 0x1f && bytes[1] === 0x8b) {
      bytes = gunzip(bytes);
      continue;
    }
    const text = new TextDecoder().decode(bytes);
    if (text.includes("\0")) throw new ConfigError("is not UTF-8 text; save it as UTF-8");
    const compact = text.trim();
    if (compact.length < 8 || /[^A-Za-z0-9+/=\r\n]/.test(compact)) return text.replace(/\r\n?/g, "\n");
    bytes = Buffer.from(compact, "base64");
  }
  throw new LimitError("is packed more than eight times over; pack it once");
}

function gunzip(bytes: Buffer): Buffer {
  const zlib: typeof import("node:zlib") = require("node:zlib");
  try {
    return zlib.gunzipSync(bytes, { maxOutputLength: MAX_INPUT_BYTES });
  } catch (error) {
    throw error instanceof RangeError ? tooLarge() : new ConfigError("is damaged gzip data; pack it again");
  }
}

/** The result, or what `otherwise` makes of text that cannot be parsed. A passed limit is never caught. */
export function orUnparsed<Value>(read: () => Value, otherwise: (message: string) => Value): Value {
  try {
    return read();
  } catch (error) {
    if (error instanceof ConfigError && !(error instanceof LimitError)) return otherwise(error.message);
    throw error;
  }
}
