/** A file or folder. Both paths are absolute. */
export interface Place {
  /** With every link resolved. */
  path: string;
  /** The path as it was named, where that differs. */
  alias?: string;
}

export interface ReadEffect extends Place {
  kind: "read";
  /** Only names, sizes and dates are shown. */
  namesOnly?: boolean;
  /** A folder that is read whole, and holds too much to look through first. */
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
  /** What would change, for the person who is asked. */
  diff?: string;
  /** An argument of a command. Inside the workspace, the verdict on the command covers it. */
  operand?: boolean;
  /** It is only held, until the user accepts it. */
  staged?: boolean;
  /** The target of a shell redirection. */
  redirection?: boolean;
  /** If it is a folder, all that it holds may change too. */
  whole?: boolean;
  /** A folder that is changed whole, and holds too much to look through first. */
  unchecked?: boolean;
  /** The command deletes it. */
  deletes?: boolean;
  /** Why undo could not bring back what is deleted. */
  irreversible?: string;
}

/** A command's words, with null where words stand that are never seen. */
export type PartialArgv = (string | null)[];

/** In a spelling: words that are never seen, but are names of files and not options. */
export const SOME_FILES = "\0";

export interface ExecEffect {
  kind: "exec";
  /** The leading words that are known. */
  argv: string[];
  /** Unknown words follow: `later` ones are judged again after expansion, `unseen` ones never are. */
  rest?: "later" | "unseen";
  /** The command as a person should see it. */
  text: string;
  /** It provably changes nothing, and whatever it reads is declared as an effect of its own. */
  readOnly: boolean;
  /** It changes only what is declared as a write, the folders above that, and backups beside it. */
  namesItsWrites?: boolean;
  /** Why the built-in blocklist forbids it. */
  blocked?: string;
  /** Why words that are never seen might put it on the blocklist. */
  doubt?: string;
  /** What `denied_commands` is held against, in place of `argv`: with the program's real name, aliases expanded. */
  spellings?: PartialArgv[];
  /**
   * The `NAME=value` settings that make it something other than the usual command of its name.
   * A bare `NAME` is one whose value is judged after expansion.
   */
  altered?: string[];
  /** It reads or writes files whose names are never seen, so no allowance can vouch for them. */
  unseenFiles?: boolean;
  /** Started by another command, whose approval covers it. It can still be refused. */
  inner?: boolean;
}

/** A decision that is the user's to make, such as accepting staged edits. */
export interface ConsentEffect {
  kind: "consent";
  text: string;
  /** `-y` does not give it. */
  insists?: boolean;
}

/** A request to a host that the model chose, or that it sends words of its own to. */
export interface NetworkEffect {
  kind: "network";
  /** In lower case, with its port if that is not the scheme's own. */
  host: string;
  /** The request as a person should see it, such as `fetch https://docs.rs/serde`. */
  text: string;
  /** It leads to this machine, or to a private or link-local address. */
  isPrivate?: boolean;
}

/** The use of another program's tool, whose effects bmo cannot see. */
export interface ExternalEffect {
  kind: "external";
  /** What an approval is remembered under. */
  name: string;
  /** The use as a person should see it. */
  text: string;
  /** Its maker says that it changes nothing. That spares no prompt. */
  readOnly: boolean;
}

/** What an action does, in the terms that policy judges. */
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
  /** The rule that decided, in words for the audit and the prompt. */
  rule: string;
}

/** Permission that the user asked bmo to remember. */
export type Grant =
  | { kind: "edits" }
  | { kind: "read" | "write"; path: string }
  | { kind: "command"; words: string[]; exact: boolean }
  | { kind: "network"; host: string }
  | { kind: "external"; name: string };

/** Whether it may change anything on disk. */
export function mayChangeFiles(effect: Effect): boolean {
  return effect.kind === "write" ? !effect.staged : effect.kind === "exec" && !effect.readOnly;
}

/** Whether it may change files that no other effect names. */
export function mayWriteAnywhere(effect: Effect): boolean {
  return effect.kind === "exec"
    ? !effect.readOnly && !effect.namesItsWrites
    : effect.kind === "external" && !effect.readOnly;
}
