/** Checks a detached OpenPGP signature. */
import { Readable } from "node:stream";
import type { SigningKey } from "../../../rollout/signing-keys";

/**
 * Makers renew a key by signing it anew, and let a subkey expire, after the releases that it has signed. So the
 * key's dates do not count against an earlier signature. A revocation still does.
 */
const UNDATED = { date: null, config: { allowInsecureVerificationWithReformattedKeys: true } };

/** Throws unless the signature is of this content, and from a key that has the fingerprint given with it. */
export async function verifySignature(content: Buffer, signature: Buffer, keys: SigningKey[]): Promise<void> {
  const openpgp = await import("openpgp");
  const trusted = keys.map(async ({ fingerprint, armored }) =>
    (await openpgp.readKeys({ armoredKeys: armored })).filter(
      (key) => key.getFingerprint().toUpperCase() === fingerprint,
    ),
  );
  const { data, signatures } = await openpgp.verify({
    // As a stream, an archive of a gigabyte is hashed without being copied.
    message: await openpgp.createMessage({ binary: Readable.toWeb(Readable.from(pieces(content))) as never }),
    signature: await (signature.includes("-----BEGIN PGP")
      ? openpgp.readSignature({ armoredSignature: signature.toString() })
      : openpgp.readSignature({ binarySignature: signature })),
    verificationKeys: (await Promise.all(trusted)).flat(),
    format: "binary",
    ...UNDATED,
  });
  await Promise.all([
    (data as unknown as ReadableStream).pipeTo(new WritableStream()),
    Promise.any(signatures.map(({ verified }) => verified)).catch(({ errors: [first] }: AggregateError) => {
      throw first ?? new Error("it holds no signature");
    }),
  ]);
}

function* pieces(content: Buffer): Generator<Buffer> {
  for (let start = 0; start < content.length; start += 2 ** 20)
    yield content.subarray(start, start + 2 ** 20);
}
