/** Tells which template languages a text is written in. */
import { looksLikeUserData } from "../script/cloud-init";

export const TEMPLATE_SUFFIX =
  /\.(j2|jinja2?|erb|epp|tftpl|tpl|tmpl|ctmpl|gotmpl|template|in|example|sample)$/i;

export interface Dialects {
  terraform: boolean;
  /** Jinja's statements and comments. `{{ }}` is always a tag. */
  jinja: boolean;
  erb: boolean;
  /** Whether a `${...}` is for the shell, systemd or Compose to fill in. */
  leftToShell(code: string): boolean;
  /** Whether the value of an expression with this opening mark is sure to be in the text before a machine gets it. */
  rendersEarly(mark: string): boolean;
}

const TERRAFORM_DIRECTIVE = /%\{~?\s*(if|for)\s/;
/** Texts in which `${NAME}` has a meaning of its own. */
const HAS_VARIABLES = /^(services:|apiVersion:|\[Service\]|(write_files|runcmd):|-? *hosts:)/m;
const SHELL_EXPANSION = /^[#!\d@*]|^\w+(:|[-+=?#%/^,]|\[[@*]\])/;

/** Nothing, for a text that has no tags. */
export function dialectsOf(file: string, text: string): Dialects | undefined {
  const suffix = TEMPLATE_SUFFIX.exec(file)?.[1]?.toLowerCase() ?? "";
  const jinja =
    suffix.startsWith("j") ||
    /\{%[-+]?\s*(if|for|set|include|raw|macro|block)\b|^\{#.*#\}$/m.test(text.slice(0, 200_000));
  const erb = text.includes("<%") && text.includes("%>");
  const script = looksLikeUserData(text) || /\.(ba)?sh(\.|$)/.test(file);
  const shell = script || HAS_VARIABLES.test(text);
  const assigned = shell && text.includes("${") ? assignedNames(text) : new Set<string>();
  const declared =
    /^(tftpl|tpl|tmpl)$/.test(suffix) ||
    TERRAFORM_DIRECTIVE.test(text) ||
    (script && /\$\$\{\w|\$\{[a-z_]\w*(\.[a-z]|\()/.test(text) && !/^ *services:/m.test(text));
  // Terraform's variables are in lower case, and a script that uses one without setting it cannot run as it is.
  const guessed = script && !jinja && !erb && !/^[ \t]*(source|\.) /m.test(text);
  const leftToShell = (code: string): boolean =>
    shell &&
    (SHELL_EXPANSION.test(code) || assigned.has(code) || (!declared && !/^[a-z][a-z\d_]*$/.test(code)));
  const terraform = text.includes("{") && (declared || guessed || !shell);
  const curly = text.includes("{{");
  if (!curly && !jinja && !erb && !(terraform && /[$%]\{/.test(text))) return undefined;
  const onMachine = /^## *template: *jinja/.test(text) || suffix === "ctmpl";
  const early = !onMachine && (jinja || erb || suffix === "gotmpl" || !curly);
  const rendersEarly = (mark: string): boolean => mark === "${" || early;
  return { terraform, jinja, erb, leftToShell, rendersEarly };
}

/** The variables that a script sets from something other than a template's variable of the same name. */
function assignedNames(text: string): Set<string> {
  const names = new Set<string>();
  const setting =
    /(?<![\w-])(\w{1,80})\+?=(["']?\$\{\1\})?|\b(?:for|read|local|declare|mapfile) ([\w -]{1,200})/g;
  for (const [, name, itself, listed] of text.slice(0, 1_000_000).matchAll(setting))
    for (const each of listed?.split(" ") ?? (itself ? [] : [name])) names.add(String(each));
  return names;
}
