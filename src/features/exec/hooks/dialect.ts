// A hook that was written for Claude Code is spoken to in that program's terms.
import type { Hook, HookSettings } from "./settings.ts";

export type HookName = keyof HookSettings["runloop"] | keyof HookSettings["lifecycle"];

export const CLAUDE_EVENTS: Partial<Record<HookName, string>> = {
  session_start: "SessionStart",
  before_agent: "UserPromptSubmit",
  pre_tool_use: "PreToolUse",
  post_tool_use: "PostToolUse",
  after_agent: "Stop",
  session_end: "SessionEnd",
};

/** Only Claude Code has the matcher `*`, a folder and variables of its name, and these spellings. */
export function isFromClaudeCode({ matcher, command }: Hook): boolean {
  const testsItsNames = /\b(Bash|Edit|Write|Read)\b/.test(command) && !/\b(bash|edit|write|view)\b/.test(command);
  return matcher === "*" || /\.claude[\\/]|\bCLAUDE_/.test(command) || (testsItsNames && command.includes("tool_name"));
}
