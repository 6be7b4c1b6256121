// An effect is what an action does, in the terms that policy judges. A verdict is policy's answer.
import { quoteIfOdd } from "./format.ts";

/** A place is a file or folder. Both paths are absolute. */
export interface Place {
  /** This path has every link resolved. */
  path: string;
  /** This is the path as it was named, where that differs. */
  alias?: string;
}

export interface ReadEffect extends Place {
  kind: "read";
  /** Only names, sizes and dates are shown. */
  namesOnly?: boolean;
  /** It is a folder that is read whole, and holds too much to look through first. */
  unchecked?: boolean;
  /** It is `unchecked` because it is read as git's history has it. */
  historic?: boolean;
  /** Whatever its name, it is a secret as a whole, or holds one that would not be masked as it is shown. */
  secret?: "whole" | "within";
  /** It is a key that was made to be published, whatever its name. */
  sample?: boolean;
  /** What is read may be shown in pieces or encoded, which no mask would match. */
  sliced?: boolean;
}

export interface WriteEffect extends Place {
  kind: "write";
  /** The diff shows what would change, for the person who is asked. */
  diff?: string;
  /** The path is an argument of a command. Inside the workspace, the verdict on the command covers it. */
  operand?: boolean;
  /** It is only held, until the user accepts it. */
  staged?: boolean;
  /** The path is the target of a shell redirection. */
  redirection?: boolean;
  /** If it is a folder, all that it holds may change too. */
  whole?: boolean;
  /** It is a folder that is changed whole, and holds too much to look through first. */
  unchecked?: boolean;
  /** The command deletes it. */
  deletes?: boolean;
  /** Undo could not bring back what is deleted, for this reason. */
  irreversible?: string;
}

/** These are a command's words, with null where words stand that are never seen. */
export type PartialArgv = (string | null)[];

/** In a `PartialArgv`, this stands for words that are never seen, but are names of files and not options. */
export const SOME_FILES = "\0";

export interface ExecEffect {
  kind: "exec";
  /** These are the leading words that are known. */
  argv: string[];
  /** Unknown words follow: `later` ones are judged again after expansion, `unseen` ones never are. */
  rest?: "later" | "unseen";
  /** This is the command as a person should see it. */
  text: string;
  /** It provably changes nothing, and whatever it reads is declared as an effect of its own. */
  readOnly: boolean;
  /** It changes only what is declared as a write, the folders above that, and backups beside it. */
  namesItsWrites?: boolean;
  /** The built-in blocklist forbids the command for this reason. */
  blocked?: string;
  /** Words that are never seen might put the command on the blocklist, for this reason. */
  doubt?: string;
  /**
   * `denied_commands` is held against these in place of `argv`. They have the program's real name, with aliases
   * expanded.
   */
  spellings?: PartialArgv[];
  /**
   * These `NAME=value` settings make it something other than the usual command of its name. A bare `NAME` is one whose
   * value is judged after expansion.
   */
  altered?: string[];
  /** It reads or writes files whose names are never seen, so no allowance can vouch for them. */
  unseenFiles?: boolean;
  /** Another command starts it, and the approval of that one covers it. It can still be refused. */
  inner?: boolean;
}

/** This is a decision that is the user's to make, such as accepting staged edits. */
export interface ConsentEffect {
  kind: "consent";
  text: string;
  /** `-y` does not give it. */
  insists?: boolean;
}

/** This is a request to a host that the model chose, or that it sends words of its own to. */
export interface NetworkEffect {
  kind: "network";
  /** The host is in lower case, with its port if that is not the scheme's own. */
  host: string;
  /** This is the request as a person should see it, such as `fetch https://docs.rs/serde`. */
  text: string;
  /** It leads to this machine, or to a private or link-local address. */
  isPrivate?: boolean;
}

/** This is the use of another program's tool, whose effects bmo cannot see. */
export interface ExternalEffect {
  kind: "external";
  /** An approval is remembered under this name. */
  name: string;
  /** This is the use as a person should see it. */
  text: string;
  /** Its maker says that it changes nothing. That spares no prompt. */
  readOnly: boolean;
}

export type Effect = ReadEffect | WriteEffect | ExecEffect | NetworkEffect | ExternalEffect | ConsentEffect;

/** Names the rule behind a verdict. Code branches on this, and never on the rule's words. */
export type VerdictCode =
  | "allowed_commands"
  | "allowed_hosts"
  | "allowed_tools"
  | "auto_approve"
  | "blocklist"
  | "bypasses_staging"
  | "command"
  | "consent"
  | "covered"
  | "denied_commands"
  | "denied_paths"
  | "external_tool"
  | "grant"
  | "hook"
  | "irreversible"
  | "network"
  | "original_tree"
  | "outside_workspace"
  | "own_output"
  | "private_address"
  | "protected_file"
  | "read_only_command"
  | "read_only_mode"
  | "sandboxed"
  | "secret"
  | "skill"
  | "staged"
  | "unchecked"
  | "workspace_read"
  | "workspace_write";

export interface Verdict {
  outcome: "allow" | "ask" | "deny";
  code: VerdictCode;
  /** This words the rule that decided, for the audit and the prompt. */
  rule: string;
}

/** A grant is permission that the user asked bmo to remember. */
export type Grant =
  | { kind: "edits" }
  | { kind: "read" | "write"; path: string }
  | { kind: "command"; words: string[]; exact: boolean }
  | { kind: "network"; host: string }
  | { kind: "external"; name: string };

/** Says whether it may change anything on disk. */
export function mayChangeFiles(effect: Effect): boolean {
  return effect.kind === "write" ? !effect.staged : effect.kind === "exec" && !effect.readOnly;
}

/** Says whether it may change files that no other effect names. */
export function mayWriteAnywhere(effect: Effect): boolean {
  return effect.kind === "exec"
    ? !effect.readOnly && !effect.namesItsWrites
    : effect.kind === "external" && !effect.readOnly;
}

/** Joins the diffs of the writes among some effects. Where there are several, each stands under its file's name. */
export function joinFileDiffs(effects: Effect[], show: (path: string) => string): string {
  const writes = effects.flatMap((effect) => (effect.kind === "write" && effect.diff ? effect : []));
  return writes.map(({ path, diff }) => (writes.length > 1 ? `${quoteIfOdd(show(path))}\n${diff}` : diff)).join("");
}
