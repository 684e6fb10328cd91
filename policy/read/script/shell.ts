/** Follows a shell script on a model of its machine, to learn what it writes and starts. It runs nothing. */
import { posix } from "node:path";
import type * as Bash from "unbash" with { "resolution-mode": "import" };
import { LimitError, MAX_CONFIG_DEPTH, tooDeep } from "../../../components/model/agent-config";
import { TOKEN_KEY, UNKNOWN, unknownCalled } from "../../model/fact";
import { perform } from "./commands";
import { replace, trim } from "./expansions";
import type { Machine, Variables } from "../machine";
import type { Runner } from "./runner";
import { checkSize, MAX_INPUT_BYTES, tooLarge } from "../text";

const MAX_STEPS = 2_000_000;
const MAX_WORDS = 200_000;
const RELEASE = /(?:^v?|[/_=-])(\d{1,2}\.\d{1,2}\.\d{1,2})(?![\d.])/;
const MAX_LOOPS = 20;
/** Marks where an unquoted expansion splits a word. */
const SPLIT = "\0";

export class Shell implements Runner {
  cwd = "/";
  /** Whether the current command runs only on a condition that cannot be decided here. */
  conditional = false;
  /** The most branches that one such condition had, counting those that write or start something. */
  alternatives = 1;
  /** The outcome of the last command, where it is certain. */
  status: boolean | undefined;
  private args: string[] = [];
  private readonly functions = new Map<string, Bash.SyntaxNode>();
  private readonly calling = new Set<string>();
  private steps = 0;
  private bytes = 0;
  private depth = 0;

  /** Of branches that cannot be decided, the shell takes number `choice`. */
  static async open(machine: Machine, env: Variables, source?: string, choice: number = 0): Promise<Shell> {
    const { parse } = await import("unbash");
    return new Shell(parse, machine, { ...env, values: new Map(env.values) }, source, choice);
  }

  private constructor(
    private readonly parse: typeof Bash.parse,
    readonly machine: Machine,
    public env: Variables,
    public source: string | undefined,
    private readonly choice: number,
  ) {}

  /** Follows a script, and returns what it prints. */
  script(text: string, args: string[] = [], input: string = ""): string {
    this.spend(text.length);
    checkSize(text, MAX_WORDS, /\s+|[;&|$()`"'<>{\\]/g);
    const script = this.parse(text);
    const [error] = script.errors ?? [];
    if (script.errors?.some(({ message }) => /nest|depth/i.test(message))) throw tooDeep();
    if (error) {
      const line = text.slice(0, error.pos).split("\n").length;
      this.machine.gaps.push(`a script is not valid shell at its line ${line}`);
    }
    return this.withArgs(args, () => this.run(script, input));
  }

  /** Follows one command, and returns what it prints. */
  command(argv: string[], input: string = ""): string {
    const [name = "", ...args] = argv;
    const body = this.functions.get(name);
    this.status = undefined;
    if (!body) return perform(this, argv, input);
    if (this.calling.has(name)) return UNKNOWN;
    this.calling.add(name);
    const output = this.withArgs(args, () => this.run(body, input));
    this.calling.delete(name);
    return output;
  }

  path(name: string): string {
    return posix.resolve(this.cwd, name);
  }

  assign(name: string, value: string): void {
    this.env.values.set(name, value);
    this.machine.texts.push({ owner: this.machine.owner, source: this.source, text: `${name}=${value}` });
  }

  write(name: string, text: string, append: boolean): void {
    if (name.startsWith("/dev/")) return;
    this.spend(text.length);
    this.machine.write(this.path(name), { text, conditional: this.conditional }, append);
  }

  /** Counts work, so that a script which grows or loops without end is refused. */
  spend(bytes: number, steps: number = 1): void {
    this.steps += steps;
    this.bytes += bytes;
    if (bytes > MAX_INPUT_BYTES || this.bytes > 20 * MAX_INPUT_BYTES) throw tooLarge();
    if (this.steps > MAX_STEPS) throw new LimitError("has a script that takes too many steps; simplify it");
  }

  nested(body: () => string): string {
    // The script itself is the first level.
    if (this.depth++ > MAX_CONFIG_DEPTH) throw tooDeep();
    const output = body();
    this.depth--;
    return output;
  }

  private withArgs(args: string[], body: () => string): string {
    const outer = this.args;
    this.args = args;
    const output = body();
    this.args = outer;
    return output;
  }

  private run(node: Bash.SyntaxNode, input: string): string {
    this.spend(0);
    const opensLevel = node.type === "Script" || node.type === "CompoundList";
    const output = opensLevel ? this.nested(() => this.visit(node, input)) : this.visit(node, input);
    this.spend(output.length);
    return output;
  }

  private visit(node: Bash.SyntaxNode, input: string): string {
    switch (node.type) {
      case "Script":
      case "CompoundList":
        return node.commands.map((statement) => this.run(statement, input)).join("");
      case "Statement":
        return this.run(node.command, input);
      case "Subshell":
      case "BraceGroup":
        return this.run(node.body, input);
      case "Pipeline": {
        const output = node.commands.reduce((text, command) => this.run(command, text), input);
        if (node.prefixes.length > 0) this.status = undefined;
        return output;
      }
      case "AndOr":
        return this.chain(node, input);
      case "If":
        return this.choose([node, ...node.elif], node.else, input);
      case "Case":
        return this.select(node, input);
      case "For": {
        const words = node.wordlist?.flatMap((word) => this.fields(word)) ?? [UNKNOWN];
        return (words.length > MAX_LOOPS ? [UNKNOWN] : words)
          .map((word) => {
            this.env.values.set(node.name.value, word);
            return this.run(node.body, input);
          })
          .join("");
      }
      case "While":
        this.run(node.clause, input);
        return this.branch([node.body], input);
      case "ArithmeticFor":
        return this.branch([node.body], input);
      case "Function":
        this.functions.set(node.name.value, node.body);
        return "";
      case "Redirected":
        return this.redirect(node.redirects, input, (text) => this.run(node.command, text));
      case "TestCommand":
        return this.command(["test", ...this.testWords(node.expression)]);
      case "Command":
        return this.simple(node, input);
      default:
        this.status = undefined;
        return "";
    }
  }

  private simple(node: Bash.Command, input: string): string {
    const words = node.name ? [node.name, ...node.args] : [];
    const argv = words.flatMap((word) =>
      word.type === "Word" ? this.fields(word) : [`${word.name}=${this.assigned(word)}`],
    );
    const restore: [string, string | undefined][] = [];
    for (const prefix of node.prefix) {
      if (prefix.type !== "Assignment") continue;
      if (node.name) restore.push([prefix.name, this.env.values.get(prefix.name)]);
      this.assign(prefix.name, this.assigned(prefix));
    }
    this.status = undefined;
    const output = this.redirect(node.redirects, input, (text) =>
      node.name ? this.command(argv, text) : "",
    );
    for (const [name, value] of restore) {
      if (value === undefined) this.env.values.delete(name);
      else this.env.values.set(name, value);
    }
    return output;
  }

  private assigned({ name, value, append }: Bash.Assignment): string {
    const earlier = append ? (this.env.values.get(name) ?? "") : "";
    if (value.type === "Word") return earlier + this.text(value);
    return [earlier, ...value.elements.flatMap((word) => this.fields(word))].filter(Boolean).join(SPLIT);
  }

  private redirect(
    redirects: readonly Bash.Redirection[],
    input: string,
    body: (input: string) => string,
  ): string {
    let text = input;
    let target: Bash.Redirect | undefined;
    for (const redirect of redirects) {
      if (redirect.type === "HereDoc") text = this.hereDocument(redirect);
      else if (redirect.type === "HereString") text = `${this.text(redirect.target)}\n`;
      else if (redirect.operator === "<") text = this.command(["cat", this.text(redirect.target)]);
      else if (redirect.descriptor?.type !== "FileDescriptor" || redirect.descriptor.value === 1)
        target = redirect;
    }
    const output = body(text);
    if (!target) return output;
    if (!target.operator.endsWith("&"))
      this.write(this.text(target.target), output, target.operator.endsWith(">>"));
    return "";
  }

  private hereDocument({ body, delimiter, operator }: Bash.HereDoc): string {
    const unescape = (text: string): string => text.replace(/\\(?:([$`\\])|\n)/g, "$1");
    const text = delimiter?.quoted
      ? body.text
      : (body.parts?.reduce((done, part, index, all) => done + this.named(part, all[index - 1]), "") ??
        unescape(body.text));
    return operator === "<<-" ? text.replace(/^\t+/gm, "") : text;
  }

  /** A token from a variable is known by the variable's name, where its value is not. */
  private named(part: Bash.WordPart, before: Bash.WordPart | undefined): string {
    const value = this.part(part, true);
    const isToken =
      value === UNKNOWN && part.type !== "CommandExpansion" && TOKEN_KEY.test(before?.text.slice(-60) ?? "");
    return isToken ? unknownCalled(part.text.replace(/[${}]/g, "")) : value;
  }

  private chain({ commands, operators }: Bash.AndOr, input: string): string {
    return commands
      .map((command, index) => {
        const operator = operators[index - 1];
        if (!operator) return this.run(command, input);
        if (this.status !== undefined)
          return this.status === (operator === "&&") ? this.run(command, input) : "";
        // A command other than a test is taken to succeed.
        const previous = commands[index - 1];
        const tested =
          previous?.type === "TestCommand" ||
          (previous?.type === "Command" && /^(\[|test)$/.test(previous.name?.value ?? ""));
        if (tested) return this.branch([command], input);
        return operator === "&&" ? this.run(command, input) : "";
      })
      .join("");
  }

  private choose(
    arms: (Bash.If | Bash.Elif)[],
    otherwise: Bash.CompoundList | undefined,
    input: string,
  ): string {
    const open: Bash.SyntaxNode[] = [];
    let certain = otherwise;
    for (const arm of arms) {
      this.run(arm.clause, input);
      if (this.status === undefined) open.push(arm.then);
      if (this.status !== true) continue;
      certain = arm.then;
      break;
    }
    if (open.length > 0) return this.branch(certain ? [...open, certain] : open, input);
    return certain ? this.run(certain, input) : "";
  }

  private select({ word, items }: Bash.Case, input: string): string {
    const value = this.text(word);
    const patterns = items.map((item) => item.pattern.map((pattern) => this.text(pattern)));
    if (
      value.includes(UNKNOWN) ||
      patterns.flat().some((pattern) => pattern !== "*" && /[*?[]/.test(pattern))
    ) {
      return this.branch(
        items.map((item) => item.body),
        input,
      );
    }
    const item = items[patterns.findIndex((list) => list.includes(value) || list.includes("*"))];
    return item ? this.run(item.body, input) : "";
  }

  /** Follows branches of which any, or none, may run. Most variables that they change become unknown. */
  private branch(bodies: Bash.SyntaxNode[], input: string): string {
    const { machine, env, conditional } = this;
    const { files, launches } = machine;
    const changed = new Map<string, string>();
    const outcomes: Pick<Machine, "files" | "launches">[] = [];
    let printed = "";
    for (const body of bodies) {
      this.spend(0, files.size + env.values.size + launches.length);
      Object.assign(machine, { files: new Map(files), launches: [...launches] });
      Object.assign(this, { env: { ...env, values: new Map(env.values) }, conditional: true });
      printed += this.run(body, input);
      for (const [name, value] of this.env.values) {
        if (env.values.get(name) === value) continue;
        const agrees = RELEASE.exec(changed.get(name) ?? value)?.[1] === RELEASE.exec(value)?.[1];
        changed.set(name, agrees ? value : UNKNOWN);
      }
      const wrote = [...machine.files].some(
        ([path, file]) => files.get(path) !== file && !path.startsWith("/var/log/"),
      );
      if (wrote || machine.launches.length > launches.length) {
        outcomes.push({ files: machine.files, launches: machine.launches });
      }
    }
    for (const [name, value] of changed) {
      // A release or its URL that is set only on a condition is a default, or is set for one kind of machine.
      const isRelease = !env.values.has(name) && RELEASE.test(value);
      env.values.set(name, isRelease ? value : UNKNOWN);
    }
    this.alternatives = Math.max(this.alternatives, outcomes.length);
    Object.assign(machine, outcomes[this.choice] ?? outcomes.at(-1) ?? { files, launches });
    Object.assign(this, { env, conditional, status: undefined });
    return printed && `${UNKNOWN}\n`;
  }

  private testWords(test: Bash.TestExpression): string[] {
    if (test.type === "TestUnary") return [test.operator, this.text(test.operand)];
    return test.type === "TestBinary"
      ? [this.text(test.left), test.operator, this.text(test.right)]
      : [UNKNOWN];
  }

  private fields(word: Bash.Word): string[] {
    const quoted = word.parts?.some((part) => part.type.endsWith("Quoted")) && !word.text.includes("@");
    const fields = this.expand(word, false).split(SPLIT, MAX_STEPS).filter(Boolean);
    this.spend(0, fields.length);
    return fields.length === 0 && quoted ? [""] : fields;
  }

  private text(word: Bash.Word | undefined): string {
    return word ? this.expand(word, true).replaceAll(SPLIT, " ") : "";
  }

  private expand(word: Bash.Word, quoted: boolean): string {
    return word.parts?.map((part) => this.part(part, quoted)).join("") ?? word.value;
  }

  private part(part: Bash.WordPart, quoted: boolean): string {
    if (part.type === "DoubleQuoted") return part.parts.map((inner) => this.part(inner, true)).join("");
    if ("value" in part) return part.value;
    if (part.type === "BraceExpansion") return part.text;
    const value =
      part.type === "CommandExpansion" ? this.substitute(part) : this.nested(() => this.substitute(part));
    this.spend(value.length);
    if (!quoted) checkSize(value, MAX_WORDS, /\s+/g);
    return quoted ? value : value.replace(/\s+/g, SPLIT);
  }

  private substitute(part: Bash.WordPart): string {
    if (part.type === "SimpleExpansion") return this.variable(part.text.slice(1)) ?? UNKNOWN;
    if (part.type === "CommandExpansion" && part.script) return this.run(part.script, "").trimEnd();
    if (part.type !== "ParameterExpansion" || part.prefix || /^[^@*]/.test(part.index?.text ?? ""))
      return UNKNOWN;
    const value = this.variable(part.parameter);
    const { operation } = part;
    if (!operation) return value ?? UNKNOWN;
    if (operation.type === "Remove") return trim(value, operation.operator, this.text(operation.operand));
    if (operation.type === "Replace")
      return replace(
        value,
        operation.operator,
        this.text(operation.pattern),
        this.text(operation.replacement),
      );
    if (operation.type !== "Default" || (value === undefined && this.env.hidden)) return UNKNOWN;
    if (operation.operator.endsWith("?")) return value ?? UNKNOWN;
    if (operation.operator.endsWith("+"))
      return value?.includes(UNKNOWN) ? UNKNOWN : value ? this.text(operation.operand) : "";
    const result = value || this.text(operation.operand);
    if (operation.operator.endsWith("=")) this.assign(part.parameter, result);
    return result;
  }

  private variable(name: string): string | undefined {
    if (name === "@" || name === "*") return this.args.join(SPLIT);
    return /^[1-9]$/.test(name) ? this.args[Number(name) - 1] : this.env.values.get(name);
  }
}
