/** What a rule is, and the words that its messages share. */
import { asFlag, type Fact, known, label } from "../model/fact";
import { isVoter } from "../model/roles";
import { type Agent, type Group, isAgent, type Subject } from "../model/subjects";

export type Level = "mandatory" | "advisory" | "disabled";

export interface Problem {
  /** The setting at fault. */
  fact: Fact;
  /** Names the setting and its value, what will go wrong, and the fix. */
  message: string;
}

type Result = Problem | (Problem | undefined | false)[] | undefined | false;

/** Looks for one kind of fault. It throws `NotChecked` for want of a value, which stops no other check. */
export type Check = (subject: Subject) => Result;

export interface Rule {
  /** Public: users name it in their configuration. */
  name: string;
  level: Exclude<Level, "disabled">;
  /** What must hold, in one sentence. */
  summary: string;
  reason: string;
  fix: string;
  checks: Check[];
}

type Of<Kind> = Subject extends infer Each
  ? Each extends { kind: infer Kinds }
    ? Kind extends Kinds
      ? Each
      : never
    : never
  : never;

export function on<Kind extends Subject["kind"]>(
  kinds: Kind | Kind[],
  check: (subject: Of<Kind>) => Result,
): Check {
  const list: string[] = [kinds].flat();
  return (subject) => list.includes(subject.kind) && check(subject as Of<Kind>);
}

/** A check of how voters are run. */
export function onVoters(check: (group: Group, agent: Agent) => Result): Check {
  return (subject) => {
    if (!isAgent(subject) || !subject.group) return undefined;
    return isVoter(subject) && check(subject.group, subject);
  };
}

/** `words` follow the setting's name. A default is named as one, and an empty value is not called missing. */
export function problem(fact: Fact, words: string): Problem {
  const truthful = fact.absent
    ? words.replace(/^is (?!not set)/, "is not set and defaults to ")
    : words.replace(/^is not set/, "is empty");
  return { fact, message: `${label(fact)} ${truthful}` };
}

export function mustBeOn(fact: Fact, harm: string): Problem | false {
  return !asFlag(fact) && problem(fact, `is false, so ${harm}; set it to true`);
}

export function mustBeOff(fact: Fact, harm: string, fix: string = "set it to false"): Problem | false {
  return asFlag(fact) && problem(fact, `is true, so ${harm}; ${fix}`);
}

/** A setting that is at fault whatever its value, as long as that is known. */
export function present(fact: Fact, words: string): Problem {
  known(fact);
  return problem(fact, words);
}
