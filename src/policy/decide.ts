import type { Consent, Effect, Exec, External, Network, Read, Verdict, Write } from "../core/effect.ts";
import { isWithin } from "../core/paths.ts";
import { identityOf, matchDenied, wordsOf } from "./commands.ts";
import { inOriginal, isGranted, startsWith } from "./grants.ts";
import { allowedHost } from "./hosts.ts";
import { deniedBy, isDisk, isFreeSkillFile, isProtected, isSecret } from "./paths.ts";
import type { Rules, Standing } from "./rules.ts";

/** An ask that neither `-y` nor a grant can settle: only the user, each time. */
export interface Judgement extends Verdict {
  everyTime?: boolean;
}

const CUTS_SECRET =
  "a secret in it could be cut up or encoded here. Shown in whole lines by a command of its own, it is masked and needs none";
const MAY_CUT_SECRET =
  "too large to look through for secrets, which could be cut up or encoded here. Shown in whole lines by a command of its own, it needs none";
const BESIDE_STAGE = "works on the disk, not on the staged edits";

const allow = (rule: string): Judgement => ({ outcome: "allow", rule });
const ask = (rule: string): Judgement => ({ outcome: "ask", rule });
const alwaysAsk = (rule: string): Judgement => ({ outcome: "ask", rule, everyTime: true });
const deny = (rule: string): Judgement => ({ outcome: "deny", rule });

export function decide(effect: Effect, rules: Rules, standing: Standing): Judgement {
  const verdict = judge(effect, rules, standing);
  if (verdict.outcome !== "ask" || verdict.everyTime) return verdict;
  if (rules.autoApprove) return allow("-y");
  if (standing.grants.some((grant) => isGranted(inOriginal(effect, rules), grant))) return allow("remembered approval");
  return verdict;
}

function judge(effect: Effect, rules: Rules, standing: Standing): Judgement {
  if (effect.kind === "exec") return judgeExec(effect, rules, standing);
  if (effect.kind === "consent") return judgeConsent(effect, rules, standing);
  if (effect.kind === "network") return judgeNetwork(effect, rules, standing);
  if (effect.kind === "external") return judgeExternal(effect, rules, standing);
  const pattern = deniedBy(effect, rules);
  if (pattern) return deny(`denied_paths: ${pattern}`);
  return effect.kind === "read" ? judgeRead(effect, rules, standing) : judgeWrite(effect, rules, standing);
}

function judgeConsent(consent: Consent, rules: Rules, standing: Standing): Judgement {
  if (rules.permissions.allowed_tools.includes(standing.tool)) return allow(`allowed_tools: ${standing.tool}`);
  return (consent.insists ? alwaysAsk : ask)("the user's decision");
}

function judgeNetwork({ host, isPrivate }: Network, rules: Rules, standing: Standing): Judgement {
  const entry = allowedHost(host, rules.permissions.allowed_hosts);
  if (entry) return allow(`allowed_hosts: ${entry}`);
  if (isPrivate) return deny("a private address that is not in allowed_hosts");
  if (rules.permissions.allowed_tools.includes(standing.tool)) return allow(`allowed_tools: ${standing.tool}`);
  return ask("network access");
}

function judgeExternal({ readOnly }: External, rules: Rules, standing: Standing): Judgement {
  if (standing.readOnlyMode && !readOnly) return deny(`${standing.readOnlyMode} mode changes nothing`);
  // The config keeps names in lower case, and another program's may have capitals.
  const tool = standing.tool.toLowerCase();
  if (rules.permissions.allowed_tools.includes(tool)) return allow(`allowed_tools: ${standing.tool}`);
  return ask("another program's tool");
}

function judgeRead(read: Read, rules: Rules, standing: Standing): Judgement {
  if (isWithin(standing.spillFolder, read.path)) return allow("this session's own output");
  if (read.unchecked && read.secret) return ask(MAY_CUT_SECRET);
  if (read.unchecked) return judgeUnchecked(rules, read.historic ? "a folder in history, too hard" : "too many files");
  if (!read.secret && isFreeSkillFile(read, rules)) return allow("a skill");
  if (read.secret === "within" && !isSecret(read, rules)) return ask(CUTS_SECRET);
  if (read.secret || (!read.namesOnly && !read.sample && isSecret(read, rules))) return ask("secret file");
  if (isBesideWorkspace(read.path, rules)) return allow("inside the sandbox");
  if (!isWithin(rules.root, read.path)) return ask("outside the workspace");
  return allow("read in the workspace");
}

function judgeWrite(write: Write, rules: Rules, standing: Standing): Judgement {
  if (isDisk(write)) return deny("built-in blocklist: overwrites a disk");
  if (standing.readOnlyMode) return deny(`${standing.readOnlyMode} mode changes nothing`);
  if (isInOriginal(write, rules)) return deny("the user's own tree, which this worktree stands for");
  if (isProtected(write, rules)) return alwaysAsk("protected file");
  if (write.irreversible) return alwaysAsk(`undo could not bring it back: ${write.irreversible}`);
  if (write.unchecked) return judgeUnchecked(rules, "too many files");
  if (isSecret(write, rules)) return ask("secret file");
  if ((write.operand || write.redirection) && isBesideWorkspace(write.path, rules)) return allow("inside the sandbox");
  if (!isWithin(rules.root, write.path)) return ask("outside the workspace");
  if (write.staged) return allow("only staged");
  if (write.operand) return allow("judged with its command");
  if (write.redirection && rules.staged) return ask(BESIDE_STAGE);
  if (write.redirection && rules.contained) return allow("inside the sandbox");
  if (rules.permissions.allowed_tools.includes(standing.tool)) return allow(`allowed_tools: ${standing.tool}`);
  if (standing.grants.some((grant) => grant.kind === "edits")) return allow("all workspace edits approved");
  return ask("write in the workspace");
}

function isInOriginal({ path }: Write, { root, original }: Rules): boolean {
  return original !== undefined && isWithin(original, path) && !isWithin(root, path);
}

/** Temp and `writable_paths`, under a sandbox that turns prompts off. */
function isBesideWorkspace(path: string, rules: Rules): boolean {
  return rules.contained && !isWithin(rules.root, path) && rules.isInSandbox?.(path) === true;
}

function judgeUnchecked(rules: Rules, obstacle: string): Judgement {
  if (rules.permissions.denied_paths.length > 0) return alwaysAsk(`${obstacle} to check against denied_paths`);
  return ask(`${obstacle} to check for secrets`);
}

function judgeExec(exec: Exec, rules: Rules, standing: Standing): Judgement {
  const { denied_commands, allowed_tools } = rules.permissions;
  if (exec.blocked) return deny(`built-in blocklist: ${exec.blocked}`);
  const denied = denied_commands.find((entry) => matchDenied(exec, entry) === "yes");
  if (denied) return deny(`denied_commands: ${wordsOf(denied).join(" ")}`);
  if (standing.readOnlyMode && !exec.readOnly) return deny(`${standing.readOnlyMode} mode changes nothing`);

  const suspected = denied_commands.find((entry) => matchDenied(exec, entry) === "maybe");
  if (suspected) return alwaysAsk(`words that cannot be seen might spell denied_commands: ${suspected.trim()}`);
  if (exec.doubt) return alwaysAsk(exec.doubt);
  if (exec.readOnly) return allow("read-only command");
  if (exec.inner) return allow("judged with the command that starts it");
  if (rules.staged) return ask(BESIDE_STAGE);
  if (exec.unseenFiles && !rules.contained) return ask("given files that cannot be seen");
  const allowed = allowanceFor(exec, rules, standing);
  if (allowed) return allow(allowed);
  if (allowed_tools.includes(standing.tool)) return allow(`allowed_tools: ${standing.tool}`);
  if (rules.contained) return allow("inside the sandbox");
  return ask("not known to be read-only");
}

function allowanceFor(exec: Exec, rules: Rules, standing: Standing): string | undefined {
  const words = identityOf(exec);
  const entries = rules.permissions.allowed_commands.map(wordsOf);
  const allowed = entries.find((entry) => startsWith(words, entry));
  if (allowed) return `allowed_commands: ${allowed.join(" ")}`;
  if (exec.rest !== "later") return undefined;
  const granted = standing.grants.flatMap((grant) => (grant.kind === "command" && !grant.exact ? [grant.words] : []));
  const mayBecome = (entry: string[]): boolean => entry.length > words.length && startsWith(entry, words);
  return [...entries, ...granted].some(mayBecome) ? "judged after expansion" : undefined;
}
