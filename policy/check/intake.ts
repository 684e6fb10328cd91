/** Reads one file, and decides whether one that cannot be judged is an error or is skipped. */
import { dirname, resolve, sep } from "node:path";
import { ConfigError, LimitError } from "../../components/model/agent-config";
import { explain, isInside, readBytes, readTexts, statOf } from "../files";
import { isAgent } from "../model/subjects";
import { readFileText } from "../read/file";
import { type Kind, NotOurs, type Reading, Unrecognised } from "../read/file/reading";
import { MENTIONS_CLUSTER } from "../read/recognize";
import { TEMPLATE_SUFFIX } from "../read/template/dialects";
import { unpack } from "../read/text";

export interface Input {
  file: string;
  /** The command line names it, and not only a directory above it. */
  named: boolean;
}

export interface Read extends Input {
  reading: Reading;
  /** Its own text, and that of the files that it names. */
  texts: Map<string, string>;
}

export interface Passed extends Input {
  reason: string;
  /** `unknown` may yet prove to be a fragment of the files beside it. `unread` seems to configure a cluster. */
  why: "error" | "unread" | "unknown" | "foreign";
}

/** Words that few files have unless they configure a cluster. */
export const SIGNS =
  /^(?!\s*(#|\/\/)).*?(bootstrap[_-]?expect|retry[_-]join|server_join|\b(consul|nomad) agent +-|discovery\.(seed_|zen\.|type)|initial_(master|cluster_manager)_nodes|\bserver *= *true|(consul|nomad)_(node_role|acl_enable|tls_enable)|(?<![\w.])cluster\.name["']? *=|\bnodeSets:|repository: *["']?[\w./-]{0,200}\b(consul|nomad|elasticsearch|opensearch)["']?$)/im;

const BOOT_NAME = /user[-_]?data|cloud[-_]?(init|config)|(boot(strap)?|startup)[^/]*$/i;

/** `roots` are the directories outside which no other file is read. */
export async function take(input: Input, kind: Kind | undefined, roots: string[]): Promise<Read | Passed> {
  const { file } = input;
  const texts = new Map<string, string>();
  const neighbours = (path: string): [string, string][] => {
    const near = file !== "-" && [dirname(file), ...roots].some((root) => isInside(path, root));
    const found = near ? readTexts(path) : [];
    for (const [name, text] of found) texts.set(name, text);
    return found;
  };
  let bytes: Buffer | undefined;
  try {
    bytes = await readBytes(file);
    const text = unpack(bytes);
    texts.set(file, text);
    const reading = await readFileText(file, text, kind, neighbours);
    if (!input.named && !kind && isPlainScript(file, text, reading))
      return {
        ...input,
        reason: "is a script that shows no agent's settings or command line",
        why: "foreign",
      };
    return { ...input, texts, reading };
  } catch (error) {
    // Without its zero bytes, UTF-16 shows its words too.
    const text = texts.get(file) ?? bytes?.toString("latin1").replaceAll("\0", "");
    return { ...input, reason: explain(error), why: classify(input, kind, error, text) };
  }
}

/** A repository's scripts for building and testing mention the systems too, and are no user data. */
function isPlainScript(file: string, text: string, { kind, variants }: Reading): boolean {
  if (kind !== "userdata" || BOOT_NAME.test(file) || TEMPLATE_SUFFIX.test(file)) return false;
  const subjects = variants.flatMap((variant) => variant.subjects);
  const telling = subjects.some(
    (subject) =>
      isAgent(subject) || (subject.kind === "gap" && !/shows no agent|not shell/.test(subject.cause)),
  );
  return !telling && !text.includes("#cloud-config") && !SIGNS.test(text);
}

function classify(
  { file, named }: Input,
  kind: Kind | undefined,
  error: unknown,
  text: string | undefined,
): Passed["why"] {
  const mentions = text !== undefined && MENTIONS_CLUSTER.test(text);
  const signs = text !== undefined && SIGNS.test(text);
  if (error instanceof NotOurs && text?.trim())
    return signs || (mentions && /\.tf(\.json)?$/.test(file)) ? "unread" : "foreign";
  if (error instanceof Unrecognised) return !signs ? "unknown" : named ? "error" : "unread";
  if (named || !(error instanceof ConfigError)) return "error";
  if ((kind === "consul" || kind === "nomad") && /\.(hcl|json)$/.test(file)) return "error";
  // A repository is full of other programs' files, and one of those that is broken or huge is not our concern.
  const place = resolve(file).split(sep).slice(-2).join("/");
  const placed = MENTIONS_CLUSTER.test(place) || (mentions && /compose[^/]*$/.test(place));
  const looksLikeSettings = /\.(hcl|json|ya?ml|sh|service)(\.\w+)?$/.test(file);
  if (looksLikeSettings && (signs || (placed && !(error instanceof LimitError)))) return "error";
  const unseen = text === undefined && statOf(file) !== undefined;
  return signs || (looksLikeSettings && (mentions || placed || unseen)) ? "unread" : "foreign";
}
