/** Renders a template along each of its branches, with every expression as an unknown value. It runs nothing. */
import { MAX_CONFIG_DEPTH, tooDeep } from "../../../components/model/agent-config";
import { TOKEN_KEY, UNKNOWN, unknownCalled } from "../../model/fact";
import { type Answers, holds } from "./conditions";
import { dialectsOf } from "./dialects";
import { type Tag, tagsOf } from "./tags";

export const MAX_VARIANTS = 64;
/** All the variants of one file together, so that a large template has fewer. */
const MAX_RENDERED_BYTES = 2 * 1024 * 1024;
/** How many tags are visited in the search for branches not yet taken. */
const MAX_VISITS = 500_000;

export interface Rendering {
  text: string;
  /** The template's line for each line of the text. Missing where the text is no template. */
  lines?: number[];
  when: string[];
  /** The expressions whose values are put into the text before a machine gets it. */
  rendered: { code: string; line: number; before: string }[];
  /** A loop repeats a service or a workload, so that their number is unknown. */
  repeats?: boolean;
}

interface Arm {
  /** An `if`, `elif` or `else`, or whatever else opens a block. */
  tag: Tag;
  body: Node[];
}

type Node = Tag | Arm[];

/** One way through the conditions. */
interface Way {
  answers: Answers;
  /** How many of the answers were given beforehand. */
  given: number;
  pieces: Tag[];
  when: string[];
  /** The arms that it takes, and the conditionals of which it takes none. */
  branches: (Arm | Arm[])[];
  /** For each answer after the given ones, the conditional that first asked for it. */
  askers: Arm[][];
  /** The conditionals that it comes to. */
  met: Arm[][];
  repeats?: boolean;
}

export interface Rendered {
  renderings: Rendering[];
  gaps: string[];
}

export function asItIs(text: string): Rendered {
  return { renderings: [{ text, when: [], rendered: [] }], gaps: [] };
}

export function render(file: string, text: string): Rendered {
  const dialects = dialectsOf(file, text);
  const tags = dialects ? tagsOf(text, dialects) : [];
  if (!dialects || tags.length === 1) return asItIs(text);
  const gaps: string[] = [];
  const limit = Math.max(1, Math.min(MAX_VARIANTS, Math.floor(MAX_RENDERED_BYTES / text.length)));
  const renderings = waysThrough(nest(tags, gaps), tags.length, limit, gaps).map(
    ({ pieces, when, repeats }) => ({
      ...join(pieces),
      when,
      rendered: pieces.flatMap(({ early, code, line }, index) =>
        early ? [{ code, line, before: lineEnd(pieces[index - 1]) }] : [],
      ),
      repeats,
    }),
  );
  return { renderings, gaps };
}

function lineEnd(piece: Tag | undefined): string {
  return piece?.verb === "text" ? String(piece.code.slice(-100).split("\n").at(-1)) : "";
}

function nest(tags: Tag[], gaps: string[]): Node[] {
  const root: Node[] = [];
  const open: Arm[][] = [];
  let stray: Tag | undefined;
  for (const tag of tags) {
    const block = open.at(-1);
    const body = block?.at(-1)?.body ?? root;
    if (tag.verb === "text" || tag.verb === "print") body.push(tag);
    else if (!/^(elif|else|end)$/.test(tag.verb)) {
      const arms = [{ tag, body: [] }];
      body.push(arms);
      if (open.push(arms) > MAX_CONFIG_DEPTH) throw tooDeep();
    } else if (!block) stray ??= tag;
    else if (tag.verb === "end") open.pop();
    else block.push({ tag, body: [] });
  }
  stray ??= open[0]?.[0]?.tag;
  if (stray)
    gaps.push(`the template's tag at line ${stray.line} has no partner, so its branches may be misread`);
  return withoutSilent(root);
}

/** Leaves out the blocks that print nothing, whose conditions would only multiply the variants. */
function withoutSilent(nodes: Node[]): Node[] {
  const prints = (node: Node): boolean =>
    Array.isArray(node) || node.verb === "print" || /\S/.test(node.code);
  return nodes.filter((node) => {
    if (!Array.isArray(node)) return true;
    for (const arm of node) arm.body = withoutSilent(arm.body);
    return node[0]?.tag.verb !== "drop" && node.some(({ body }) => body.some(prints));
  });
}

/** Every way, if they are few. Otherwise some that take each branch, changing as few answers as they can. */
function waysThrough(tree: Node[], size: number, limit: number, gaps: string[]): Way[] {
  const all = search(tree, limit + 1, () => true);
  if (all.length <= limit) return all;
  const seen = new Set<Arm | Arm[]>();
  const fresh: Way[] = [];
  const isOpen = (arms: Arm[]): boolean => branchesOf(arms).some((branch) => !seen.has(branch));
  search(tree, Math.min(1000, Math.ceil(MAX_VISITS / size)), isOpen, (way) => {
    if (fresh.length === limit || way.branches.every((branch) => seen.has(branch))) return;
    for (const branch of way.branches) seen.add(branch);
    fresh.push(way);
  });
  const [missed] = fresh.flatMap(({ met }) => met).filter(isOpen);
  gaps.push(
    `the template's conditions combine in more than ${limit} ways, so ` +
      (missed
        ? `not every branch was judged, as at line ${missed[0]?.tag.line}`
        : "each branch was judged, but not each combination"),
  );
  return fresh;
}

function branchesOf(arms: Arm[]): (Arm | Arm[])[] {
  const taken = arms.filter(({ tag }) => tag.verb !== "case");
  return arms.some(({ tag }) => tag.verb === "else") ? taken : [...taken, arms];
}

/** Starts from the way on which all is true, and turns one answer round at a time, where `isOpen` asks for that. */
function search(
  tree: Node[],
  most: number,
  isOpen: (arms: Arm[]) => boolean,
  found?: (way: Way) => void,
): Way[] {
  const ways: Way[] = [];
  const follow = (answers: Answers): void => {
    const way: Way = {
      answers,
      given: answers.size,
      pieces: [],
      when: [],
      branches: [],
      askers: [],
      met: [],
    };
    walk(tree, way, false);
    ways.push(way);
    found?.(way);
  };
  follow(new Map());
  for (const { answers, given, askers } of ways) {
    const asked = [...answers];
    for (const [index, arms] of askers.entries()) {
      if (ways.length >= most) return ways;
      const [question = ""] = asked[given + index] ?? [];
      if (isOpen(arms)) follow(new Map([...asked.slice(0, given + index), [question, false]]));
    }
  }
  return ways;
}

/** A loop is followed once: its expressions are unknown, and so is the length of a list that they make. */
function walk(nodes: Node[], way: Way, looping: boolean): void {
  for (const node of nodes) {
    if (!Array.isArray(node)) {
      way.pieces.push(node);
      way.repeats ||= looping && node.code.includes("image:");
      continue;
    }
    const verb = node[0]?.tag.verb;
    const arm = verb === "if" || verb === "case" ? choose(node, way, looping) : node[0];
    walk(arm?.body ?? [], way, looping || verb === "loop");
  }
}

function choose(arms: Arm[], way: Way, looping: boolean): Arm | undefined {
  // A condition in a loop picks items or puts commas between them. Some item meets it.
  if (looping && arms.length === 1) return isSeparator(arms[0]?.body ?? []) ? undefined : arms[0];
  const subject = arms[0]?.tag.verb === "case" ? `case${arms[0].tag.line}` : undefined;
  const arm = arms.find(({ tag }) => {
    if (tag.verb === "case" || tag.verb === "else") return tag.verb === "else";
    const outcome = holds(subject ? tag.code.replace("case", subject) : tag.code, way.answers);
    way.when.push(`the condition at line ${tag.line} is ${outcome}`);
    return outcome;
  });
  way.branches.push(arm ?? arms);
  way.met.push(arms);
  while (way.given + way.askers.length < way.answers.size) way.askers.push(arms);
  return arm;
}

function isSeparator(body: Node[]): boolean {
  return body.every((node) => !Array.isArray(node) && node.verb === "text" && /^[\s,]*$/.test(node.code));
}

/** A line belongs where its first word was written. */
function join(pieces: Tag[]): Pick<Rendering, "text" | "lines"> {
  const lines = [1];
  const parts: string[] = [];
  let blank = true;
  for (const { verb, code, line } of pieces) {
    const isToken = verb === "print" && TOKEN_KEY.test(parts.at(-1)?.slice(-60) ?? "");
    const text = isToken ? unknownCalled(code) : verb === "print" ? UNKNOWN : code;
    // Two markers in a row would make a number too long to keep its digits.
    if (text === "" || (text === UNKNOWN && parts.at(-1) === UNKNOWN)) continue;
    parts.push(text);
    for (const [index, each] of text.split("\n").entries()) {
      if (index > 0) lines.push(line + index);
      else if (blank) lines[lines.length - 1] = line;
      blank = (index > 0 || blank) && each.trim() === "";
    }
  }
  return { text: parts.join(""), lines };
}
