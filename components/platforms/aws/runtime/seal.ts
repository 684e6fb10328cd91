/** Carries a secret to an instance inside a script, which AWS keeps. */
import { createCipheriv, pbkdf2Sync, randomBytes } from "node:crypto";
import { literal } from "./run-command";

/** The password is a random token, so stretching it adds nothing. */
const ITERATIONS = 1;

/** A command that prints `secret` on an instance that has `password` in `passwordFile`. */
export function unsealCommand(secret: string, password: string, passwordFile: string): string {
  const salt = randomBytes(8);
  const material = pbkdf2Sync(password, salt, ITERATIONS, 48, "sha256");
  const cipher = createCipheriv("aes-256-cbc", material.subarray(0, 32), material.subarray(32));
  const sealed = Buffer.concat([Buffer.from("Salted__"), salt, cipher.update(secret), cipher.final()]);
  const options = `-d -aes-256-cbc -md sha256 -iter ${ITERATIONS} -a -A -pass ${literal(`file:${passwordFile}`)}`;
  return `openssl enc ${options} <<<${sealed.toString("base64")}`;
}
