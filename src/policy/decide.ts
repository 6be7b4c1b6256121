// Turns an effect, the rules and the user's grants into a verdict.
import type {
  ConsentEffect,
  Effect,
  ExecEffect,
  ExternalEffect,
  NetworkEffect,
  ReadEffect,
  Verdict,
  VerdictCode,
  WriteEffect,
} from "../core/effect.ts";
import { isWithin } from "../core/paths.ts";
import { getCommandWords, matchDenied, splitRule } from "./commands.ts";
import { isGranted, mapToOriginalTree, startsWith } from "./grants.ts";
import { findDenial, isDisk, isFreeSkillFile, isProtected, isSecret } from "./paths.ts";
import { findAllowedHost } from "./patterns.ts";
import type { PolicyContext, Rules } from "./rules.ts";

/** With `everyTime`, neither `-y` nor a grant can settle the question. Only the user can, each time. */
export interface Judgement extends Verdict {
  everyTime?: boolean;
}

const CUTS_SECRET =
  "a secret in it could be cut up or encoded here. Shown in whole lines by a command of its own, it is masked and needs none";
const MAY_CUT_SECRET =
  "too large to look through for secrets, which could be cut up or encoded here. Shown in whole lines by a command of its own, it needs none";
const BESIDE_STAGE = "works on the disk, not on the staged edits";

const allow = (code: VerdictCode, rule: string): Judgement => ({ outcome: "allow", code, rule });
const ask = (code: VerdictCode, rule: string): Judgement => ({ outcome: "ask", code, rule });
const alwaysAsk = (code: VerdictCode, rule: string): Judgement => ({ outcome: "ask", code, rule, everyTime: true });
const deny = (code: VerdictCode, rule: string): Judgement => ({ outcome: "deny", code, rule });

export function decide(effect: Effect, rules: Rules, context: PolicyContext): Judgement {
  const verdict = judge(effect, rules, context);
  if (verdict.outcome !== "ask" || verdict.everyTime) return verdict;
  if (rules.autoApprove) return allow("auto_approve", "-y");
  if (context.grants.some((grant) => isGranted(mapToOriginalTree(effect, rules), grant)))
    return allow("grant", "remembered approval");
  return verdict;
}

function judge(effect: Effect, rules: Rules, context: PolicyContext): Judgement {
  if (effect.kind === "exec") return judgeExec(effect, rules, context);
  if (effect.kind === "consent") return judgeConsent(effect, rules, context);
  if (effect.kind === "network") return judgeNetwork(effect, rules, context);
  if (effect.kind === "external") return judgeExternal(effect, rules, context);
  const pattern = findDenial(effect, rules);
  if (pattern) return deny("denied_paths", `denied_paths: ${pattern}`);
  return effect.kind === "read" ? judgeRead(effect, rules, context) : judgeWrite(effect, rules, context);
}

function judgeConsent(consent: ConsentEffect, rules: Rules, context: PolicyContext): Judgement {
  if (rules.permissions.allowed_tools.includes(context.tool))
    return allow("allowed_tools", `allowed_tools: ${context.tool}`);
  return (consent.insists ? alwaysAsk : ask)("consent", "the user's decision");
}

function judgeNetwork({ host, isPrivate }: NetworkEffect, rules: Rules, context: PolicyContext): Judgement {
  const entry = findAllowedHost(host, rules.permissions.allowed_hosts);
  if (entry) return allow("allowed_hosts", `allowed_hosts: ${entry}`);
  if (isPrivate) return deny("private_address", "a private address that is not in allowed_hosts");
  if (rules.permissions.allowed_tools.includes(context.tool))
    return allow("allowed_tools", `allowed_tools: ${context.tool}`);
  return ask("network", "network access");
}

function judgeExternal({ readOnly }: ExternalEffect, rules: Rules, context: PolicyContext): Judgement {
  if (context.readOnlyMode && !readOnly) return deny("read_only_mode", `${context.readOnlyMode} mode changes nothing`);
  // The config keeps names in lower case, and another program's may have capitals.
  const tool = context.tool.toLowerCase();
  if (rules.permissions.allowed_tools.includes(tool)) return allow("allowed_tools", `allowed_tools: ${context.tool}`);
  return ask("external_tool", "another program's tool");
}

function judgeRead(read: ReadEffect, rules: Rules, context: PolicyContext): Judgement {
  if (isWithin(context.spillFolder, read.path)) return allow("own_output", "this session's own output");
  if (read.unchecked && read.secret) return ask("unchecked", MAY_CUT_SECRET);
  if (read.unchecked) return judgeUnchecked(rules, read.historic ? "a folder in history, too hard" : "too many files");
  if (!read.secret && isFreeSkillFile(read, rules)) return allow("skill", "a skill");
  if (read.secret === "within" && !isSecret(read, rules)) return ask("secret", CUTS_SECRET);
  if (read.secret || (!read.namesOnly && !read.sample && isSecret(read, rules))) return ask("secret", "secret file");
  if (isBesideWorkspace(read.path, rules)) return allow("sandboxed", "inside the sandbox");
  if (!isWithin(rules.root, read.path)) return ask("outside_workspace", "outside the workspace");
  return allow("workspace_read", "read in the workspace");
}

function judgeWrite(write: WriteEffect, rules: Rules, context: PolicyContext): Judgement {
  if (isDisk(write)) return deny("blocklist", "built-in blocklist: overwrites a disk");
  if (context.readOnlyMode) return deny("read_only_mode", `${context.readOnlyMode} mode changes nothing`);
  if (isInOriginal(write, rules)) return deny("original_tree", "the user's own tree, which this worktree stands for");
  if (isProtected(write, rules)) return alwaysAsk("protected_file", "protected file");
  if (write.irreversible) return alwaysAsk("irreversible", `undo could not bring it back: ${write.irreversible}`);
  if (write.unchecked) return judgeUnchecked(rules, "too many files");
  if (isSecret(write, rules)) return ask("secret", "secret file");
  if ((write.operand || write.redirection) && isBesideWorkspace(write.path, rules))
    return allow("sandboxed", "inside the sandbox");
  if (!isWithin(rules.root, write.path)) return ask("outside_workspace", "outside the workspace");
  if (write.staged) return allow("staged", "only staged");
  if (write.operand) return allow("covered", "judged with its command");
  if (write.redirection && rules.facts().staged) return ask("bypasses_staging", BESIDE_STAGE);
  if (write.redirection && rules.facts().contained) return allow("sandboxed", "inside the sandbox");
  if (rules.permissions.allowed_tools.includes(context.tool))
    return allow("allowed_tools", `allowed_tools: ${context.tool}`);
  if (context.grants.some((grant) => grant.kind === "edits")) return allow("grant", "all workspace edits approved");
  return ask("workspace_write", "write in the workspace");
}

function isInOriginal({ path }: WriteEffect, { root, original }: Rules): boolean {
  return original !== undefined && isWithin(original, path) && !isWithin(root, path);
}

/** Says whether a path lies in the temporary folder or `writable_paths`, under a sandbox that turns prompts off. */
function isBesideWorkspace(path: string, rules: Rules): boolean {
  const { contained = false, isInSandbox } = rules.facts();
  return contained && !isWithin(rules.root, path) && isInSandbox?.(path) === true;
}

function judgeUnchecked(rules: Rules, obstacle: string): Judgement {
  if (rules.permissions.denied_paths.length > 0)
    return alwaysAsk("unchecked", `${obstacle} to check against denied_paths`);
  return ask("unchecked", `${obstacle} to check for secrets`);
}

function judgeExec(exec: ExecEffect, rules: Rules, context: PolicyContext): Judgement {
  const { denied_commands, allowed_tools } = rules.permissions;
  if (exec.blocked) return deny("blocklist", `built-in blocklist: ${exec.blocked}`);
  const denied = denied_commands.find((entry) => matchDenied(exec, entry) === "yes");
  if (denied) return deny("denied_commands", `denied_commands: ${splitRule(denied).join(" ")}`);
  if (context.readOnlyMode && !exec.readOnly)
    return deny("read_only_mode", `${context.readOnlyMode} mode changes nothing`);

  const suspected = denied_commands.find((entry) => matchDenied(exec, entry) === "maybe");
  if (suspected)
    return alwaysAsk("unchecked", `words that cannot be seen might spell denied_commands: ${suspected.trim()}`);
  if (exec.doubt) return alwaysAsk("unchecked", exec.doubt);
  if (exec.readOnly) return allow("read_only_command", "read-only command");
  if (exec.inner) return allow("covered", "judged with the command that starts it");
  if (rules.facts().staged) return ask("bypasses_staging", BESIDE_STAGE);
  if (exec.unseenFiles && !rules.facts().contained) return ask("unchecked", "given files that cannot be seen");
  const allowed = findAllowance(exec, rules, context);
  if (allowed) return allow("allowed_commands", allowed);
  if (allowed_tools.includes(context.tool)) return allow("allowed_tools", `allowed_tools: ${context.tool}`);
  if (rules.facts().contained) return allow("sandboxed", "inside the sandbox");
  return ask("command", "not known to be read-only");
}

function findAllowance(exec: ExecEffect, rules: Rules, context: PolicyContext): string | undefined {
  const words = getCommandWords(exec);
  const entries = rules.permissions.allowed_commands.map(splitRule);
  const allowed = entries.find((entry) => startsWith(words, entry));
  if (allowed) return `allowed_commands: ${allowed.join(" ")}`;
  if (exec.rest !== "later") return undefined;
  const granted = context.grants.flatMap((grant) => (grant.kind === "command" && !grant.exact ? [grant.words] : []));
  const mayBecome = (entry: string[]): boolean => entry.length > words.length && startsWith(entry, words);
  return [...entries, ...granted].some(mayBecome) ? "judged after expansion" : undefined;
}
