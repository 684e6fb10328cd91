/**
 * Calls to a member's API, made by curl on an instance. Tokens cross in neither direction: the script
 * unseals them with the recovery token, which is on the instance's disk, and masks them in the replies.
 */
import { randomUUID } from "node:crypto";
import { RejectedError } from "../../../model/errors";
import type { Access, ApiRequest, ApiResponse } from "../../../rollout/backend";
import { ACCESS_DIR, HOME } from "../layout";
import { literal, OutputTooLong } from "./run-command";
import { unsealCommand } from "./seal";

export type Run = (script: string, timeoutMs: number) => Promise<string>;

type Secret = [name: string, value: string];

interface Waiting {
  request: ApiRequest;
  origin: string;
  resolve(response: ApiResponse): void;
  reject(error: unknown): void;
}

/** curl does not trust the member's certificate, or the member does not trust curl's. */
const DISTRUST = /^curl: \((60\)|(35|56)\).* alert (.*certificate|unknown ca))/;

const CURL_ESCAPES: Record<string, string> = { "\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r" };

/** A line of curl's configuration, which it reads from a pipe so that no token is on a command line. */
function option(name: string, value: string): string {
  return `${name} = "${value.replace(/[\\"\n\r]/g, (character) => CURL_ESCAPES[character] ?? "")}"\n`;
}

/** One instance's calls. Those that start in the same turn of the event loop share a command. */
export class Relay {
  private waiting: Waiting[] = [];
  private readonly secrets: Secret[];

  constructor(
    private readonly run: Run,
    private readonly access: Access,
    private readonly secretsDir: string = `${HOME}/${ACCESS_DIR}`,
  ) {
    // The admin token on the disk is the one that the instance was launched with.
    const { token: _, ...onDisk } = access.secrets;
    this.secrets = Object.entries(onDisk).filter(([, value]) => value !== "");
  }

  request(origin: string, request: ApiRequest): Promise<ApiResponse> {
    return new Promise((resolve, reject) => {
      if (this.waiting.length === 0) setImmediate(() => this.send(this.waiting.splice(0)));
      this.waiting.push({ request, origin, resolve, reject });
    });
  }

  private async send(batch: Waiting[]): Promise<void> {
    const requests = batch.map(({ request }) => request);
    const mask = randomUUID();
    const carried = [
      ...new Set([this.access.secrets.token, ...requests.flatMap((request) => request.secrets ?? [])]),
    ].filter(Boolean);
    const secrets = [...this.secrets, ...carried.map((value, index): Secret => [`carried${index}`, value])];
    try {
      const timeoutMs = Math.max(...requests.map((request) => request.timeoutMs));
      const output = await this.run(this.script(batch, secrets, mask), timeoutMs);
      const replies = secrets
        .reduce((text, [name, value]) => text.replaceAll(`${mask}:${name}`, () => value), output)
        .split("\0");
      batch.forEach(({ resolve, reject }, index) => {
        const [, exit, body = "", status] = /^(\d+) (.*)\n(\d{3})$/s.exec(replies[index] ?? "") ?? [];
        const problem = (body || replies[index] || "curl gave no reply").trim();
        if (exit === "0") resolve({ status: Number(status), body });
        else reject(DISTRUST.test(problem) ? new RejectedError(problem) : new Error(problem));
      });
    } catch (error) {
      const divisible = batch.length > 1 && requests.every(({ method }) => method === "GET");
      if (error instanceof OutputTooLong && divisible)
        await Promise.all(batch.map((one) => this.send([one])));
      else batch.forEach(({ reject }) => reject(error));
    }
  }

  private script(requests: Waiting[], secrets: Secret[], mask: string): string {
    const { tls } = this.access;
    const unseal = (value: string): string =>
      unsealCommand(value, this.access.secrets.recoveryToken, `${this.secretsDir}/recoveryToken`);
    return [
      'cd "$(mktemp -d)" || exit',
      "trap 'rm -r \"$PWD\"' EXIT",
      ...this.secrets.map(([name]) => `${name}=$(<${literal(`${this.secretsDir}/${name}`)}) || exit`),
      ...secrets.slice(this.secrets.length).map(([name, value]) => `${name}=$(${unseal(value)}) || exit`),
      ...(tls ? [`printf %s ${literal(tls.caCertificate)} >ca`] : []),
      "call() {",
      `  reply=$(curl --disable --silent --show-error --globoff --noproxy '*' --write-out '\\n%{http_code}' --config - 2>&1)`,
      '  reply="$? $reply"',
      ...secrets.map(([name]) => `  reply=\${reply//"$${name}"/${mask}:${name}}`),
      `  printf '%s\\0' "$reply"`,
      "}",
      ...requests.map(
        ({ request, origin }, index) =>
          `printf %s ${this.word(this.config(request, origin), secrets)} | call >${index} &`,
      ),
      "wait",
      `cat ${requests.map((_, index) => index).join(" ")}`,
    ].join("\n");
  }

  private config({ method, path, headers, body, basicAuth, timeoutMs }: ApiRequest, origin: string): string {
    const { tls, secrets } = this.access;
    const { protocol, host, port } = new URL(origin);
    return [
      option("request", method),
      option("url", `${protocol}//${tls ? `${tls.serverName}:${port}` : host}${path}`),
      option("connect-to", `::${host}`),
      option("max-time", String(timeoutMs / 1000)),
      ...(tls ? [option("cacert", "ca")] : []),
      ...(secrets.clientKey
        ? [
            option("cert", `${this.secretsDir}/clientCertificate`),
            option("key", `${this.secretsDir}/clientKey`),
          ]
        : []),
      ...(basicAuth ? [option("user", basicAuth)] : []),
      ...Object.entries(headers).map(([name, value]) => option("header", `${name}: ${value}`)),
      // Without a type of its own, curl would call the body a form, and the server might consume it as one.
      ...(body === undefined || "Content-Type" in headers
        ? []
        : [option("header", "Content-Type: application/json")]),
      ...(body === undefined ? [] : [option("data-raw", body)]),
    ].join("");
  }

  /** A shell word for this text, with a variable in place of each secret. */
  private word(text: string, [secret, ...others]: Secret[]): string {
    if (!secret) return literal(text);
    return text
      .split(secret[1])
      .map((part) => this.word(part, others))
      .join(`"$${secret[0]}"`);
  }
}
