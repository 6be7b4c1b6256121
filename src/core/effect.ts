/** A file or folder. Both paths are absolute. */
export interface Place {
  /** With every link resolved. */
  path: string;
  /** The path as it was named, where that differs. */
  alias?: string;
}

export interface Read extends Place {
  kind: "read";
}

export interface Write extends Place {
  kind: "write";
  /** What would change, for the person who is asked. */
  diff?: string;
  /** An argument of a command. Inside the workspace, the verdict on the command covers it. */
  operand?: boolean;
}

export interface Exec {
  kind: "exec";
  /** The leading words that are known. */
  argv: string[];
  /** Unknown words follow: `later` ones are judged again after expansion, `unseen` ones never are. */
  rest?: "later" | "unseen";
  /** The command as a person should see it. */
  text: string;
  /** It provably changes nothing, and whatever it reads is declared as an effect of its own. */
  readOnly: boolean;
  /** Why the built-in blocklist forbids it. */
  blocked?: string;
}

/** What an action does, in the terms that policy judges. */
export type Effect = Read | Write | Exec;

export interface Verdict {
  outcome: "allow" | "ask" | "deny";
  /** The rule that decided, in words for the audit and the prompt. */
  rule: string;
}

/** Permission that the user asked bmo to remember. */
export type Grant =
  { kind: "edits" } | { kind: "read" | "write"; path: string } | { kind: "command"; words: string[]; exact: boolean };
