/** Throwaway keys for the release sites of the tests. */
import * as openpgp from "openpgp";
import { SIGNERS } from "../../../../components/rollout/signing-keys";

const generate = (name: string) => openpgp.generateKey({ userIDs: [{ name }], format: "object" });
const pairs = { maker: generate("maker"), stranger: generate("stranger") };

type Who = keyof typeof pairs;

export const publicKey = async (who: Who) => (await pairs[who]).publicKey.armor();

export async function sign(content: string | Uint8Array, who: Who, armored = false) {
  const message = await openpgp.createMessage({ binary: Buffer.from(content) });
  const signingKeys = (await pairs[who]).privateKey;
  const format = armored ? "armored" : "binary";
  return openpgp.sign({ message, signingKeys, detached: true, format: format as "binary" });
}

/** Makes the throwaway maker's key the one that is trusted, in this test file. */
export async function standInForMakers() {
  const { publicKey: key } = await pairs.maker;
  const fingerprint = key.getFingerprint().toUpperCase();
  for (const signer of Object.values(SIGNERS))
    signer.keys = signer.keys.map((real) =>
      "path" in real ? { path: real.path, fingerprint } : { armored: key.armor(), fingerprint },
    );
}
