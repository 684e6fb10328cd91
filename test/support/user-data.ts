/** A launch template's user data as text, unpacked as cloud-init would. */
import { gunzipSync } from "node:zlib";

export function userDataOf(encoded: string) {
  const bytes = Buffer.from(encoded, "base64");
  return String(bytes[0] === 0x1f ? gunzipSync(bytes) : bytes);
}
