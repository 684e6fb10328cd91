/**
 * Checks the makers' OpenPGP signature on an instance. It is done with openssl, because an image need not have
 * GnuPG, and because the makers' whole key would take half of the room in user data.
 */
import { createPublicKey } from "node:crypto";
import type { SigningKey } from "../../../rollout/signing-keys";
import { HOME } from "../layout";

export const KEYS_FILE = `${HOME}/signing-keys`;

/** Its arguments are a file and its binary signature. It succeeds if one of the keys made that. */
export const VERIFY = `${HOME}/verify`;

const CAN_SIGN = 2;

/** A line for each RSA key in this one that may sign: the length of its signatures, and the key as DER. */
export async function keyLines({ armored }: Pick<SigningKey, "armored">): Promise<string[]> {
  const { readKey } = await import("openpgp");
  const key = await readKey({ armoredKey: armored });
  const signing = key.subkeys.filter(
    ({ bindingSignatures: [binding] }) => Number(binding?.keyFlags?.[0]) & CAN_SIGN,
  );
  return [key, ...signing].map(({ keyPacket }) => {
    const { n, e } = keyPacket.publicParams as Record<"n" | "e", Uint8Array>;
    const jwk = {
      kty: "RSA",
      n: Buffer.from(n).toString("base64url"),
      e: Buffer.from(e).toString("base64url"),
    };
    const der = createPublicKey({ key: jwk, format: "jwk" }).export({ type: "spki", format: "der" });
    return `${n.length} ${der.toString("base64")}`;
  });
}

/**
 * RFC 9580, section 5.2.3, for a version 4 RSA signature on a binary file. After three bytes of header come the
 * signed fields, which end with counted subpackets; more of those; four bytes; and the number itself, without its
 * leading zeros. What is signed is the file, the signed fields and their length.
 */
export const VERIFY_SCRIPT = `#!/bin/bash
read -ra b < <(od -An -v -tu1 -w4096 -N4096 "$2")
hashes=([8]=sha256 [9]=sha384 [10]=sha512)
[ "\${b[*]:3:3}" = '4 0 1' ] && [ -n "\${hashes[b[6]]}" ] || exit
signed=$((6 + b[7] * 256 + b[8]))
number=$((signed + 10 + b[signed + 3] * 256 + b[signed + 4]))
printf -v trailer '\\\\x%02x' 4 255 0 0 $((signed / 256)) $((signed % 256))
while read -r size key; do
  { cat "$1" && tail -c +4 "$2" | head -c $signed && printf %b "$trailer"; } |
    openssl dgst "-\${hashes[b[6]]}" -keyform DER -verify <(base64 -d <<<"$key") \\
      -signature <({ head -c "$size" /dev/zero && tail -c +$number "$2"; } | tail -c "$size") &>/dev/null && exit
done <"\${0%/*}/signing-keys"
exit 1
`;

/** The part of user data that installs the check. */
export function installVerifier(keys: string[]): string {
  return `cat >${KEYS_FILE} <<'END_OF_KEYS'
${keys.join("\n")}
END_OF_KEYS
cat >${VERIFY} <<'END_OF_SCRIPT'
${VERIFY_SCRIPT}END_OF_SCRIPT
chmod 700 ${VERIFY}
`;
}
