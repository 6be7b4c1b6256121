import type { Effect, Exec, Read, Verdict, Write } from "../core/effect.ts";
import { isWithin } from "../core/paths.ts";
import { isGranted, startsWith } from "./grants.ts";
import { deniedBy, isProtected, isSecret } from "./paths.ts";
import type { Rules, Standing } from "./rules.ts";

/** An ask that neither `-y` nor a grant can settle: only the user, each time. */
export interface Judgement extends Verdict {
  everyTime?: boolean;
}

const allow = (rule: string): Judgement => ({ outcome: "allow", rule });
const ask = (rule: string): Judgement => ({ outcome: "ask", rule });
const deny = (rule: string): Judgement => ({ outcome: "deny", rule });

export function decide(effect: Effect, rules: Rules, standing: Standing): Judgement {
  const verdict = judge(effect, rules, standing);
  if (verdict.outcome !== "ask" || verdict.everyTime) return verdict;
  if (rules.autoApprove) return allow("-y");
  if (standing.grants.some((grant) => isGranted(effect, grant))) return allow("remembered approval");
  return verdict;
}

function judge(effect: Effect, rules: Rules, standing: Standing): Judgement {
  if (effect.kind === "exec") return judgeExec(effect, rules, standing);
  const pattern = deniedBy(effect, rules);
  if (pattern) return deny(`denied_paths: ${pattern}`);
  return effect.kind === "read" ? judgeRead(effect, rules, standing) : judgeWrite(effect, rules, standing);
}

function judgeRead(read: Read, rules: Rules, standing: Standing): Judgement {
  if (isWithin(standing.spillFolder, read.path)) return allow("this session's own output");
  if (isSecret(read, rules)) return ask("secret file");
  if (!isWithin(rules.root, read.path)) return ask("outside the workspace");
  return allow("read in the workspace");
}

function judgeWrite(write: Write, rules: Rules, standing: Standing): Judgement {
  if (standing.readOnlyMode) return deny(`${standing.readOnlyMode} mode changes nothing`);
  if (isProtected(write, rules)) return { ...ask("protected file"), everyTime: true };
  if (isSecret(write, rules)) return ask("secret file");
  if (!isWithin(rules.root, write.path)) return ask("outside the workspace");
  if (write.operand) return allow("judged with its command");
  if (rules.permissions.allowed_tools.includes(standing.tool)) return allow(`allowed_tools: ${standing.tool}`);
  if (standing.grants.some((grant) => grant.kind === "edits")) return allow("all workspace edits approved");
  return ask("write in the workspace");
}

function judgeExec(exec: Exec, rules: Rules, standing: Standing): Judgement {
  const { denied_commands, allowed_commands, allowed_tools } = rules.permissions;
  const matches = (command: string): boolean => startsWith(exec.argv, command.split(/\s+/));

  if (exec.blocked) return deny(`built-in blocklist: ${exec.blocked}`);
  const denied = denied_commands.find(matches);
  if (denied) return deny(`denied_commands: ${denied}`);
  if (exec.readOnly) return allow("read-only command");
  if (standing.readOnlyMode) return deny(`${standing.readOnlyMode} mode changes nothing`);
  const allowed = allowed_commands.find(matches);
  if (allowed) return allow(`allowed_commands: ${allowed}`);
  if (allowed_tools.includes(standing.tool)) return allow(`allowed_tools: ${standing.tool}`);
  if (rules.contained) return allow("inside the sandbox");
  return ask("not known to be read-only");
}
