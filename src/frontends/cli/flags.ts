import type { Command } from "cac";
import { type ProjectOptions, SANDBOX_BACKENDS } from "../../api/index.ts";
import { UsageProblem } from "../../core/errors.ts";
import { MODES } from "../../core/events.ts";
import { EFFORTS } from "../../core/model.ts";
import type { Arguments } from "./arguments.ts";
import { anyOf } from "./placeholder.ts";

type Flags = Arguments["flags"];

export const REPORT_FORMATS = ["text", "json"] as const;
export const TASK_FORMATS = [...REPORT_FORMATS, "stream-json"] as const;

export function withFormatFlag(command: Command, formats: readonly string[]): Command {
  return command.option(`--format ${anyOf(formats)}`, "How to print the result; text by default");
}

export function withProjectFlags(command: Command): Command {
  return command
    .option("--cwd <dir>", "Work in this folder")
    .option(`--sandbox ${anyOf(SANDBOX_BACKENDS)}`, "Where commands run")
    .option("--trust-project", "Trust this project's config for this once");
}

/** How the agent works, in whichever session. */
export function withRunFlags(command: Command): Command {
  return withProjectFlags(command)
    .option("--model <provider/model>", "The model to use")
    .option(`--effort ${anyOf(EFFORTS)}`, "How hard it thinks")
    .option("--agent <id>", "The agent: coder, task or one from the config")
    .option(`--mode ${anyOf(MODES)}`, "In plan and chat, nothing can be changed")
    .option("-y, --auto-approve", "Approve all but protected files and what is denied")
    .option("--auto-approve-tools <a,b>", "Approve these tools inside the workspace")
    .option("--max-turns <n>", "Stop after this many model requests")
    .option("--max-cost <usd>", "Stop once the run has cost this much");
}

export function withAgentFlags(command: Command): Command {
  return withRunFlags(command)
    .option("-c, --continue", "Continue this folder's latest session")
    .option("--session <id>", "Continue this session")
    .option("--attach <file>", "Send a text file or image with the task; may be repeated");
}

/** A flag's value. Of several, the last wins. */
export function textFlag(flags: Flags, name: string): string | undefined {
  return listFlag(flags, name).at(-1);
}

/** On if it was given under one of its names, and never negated. */
export function switchFlag(flags: Flags, ...names: string[]): boolean {
  const values = names.flatMap((name) => flags[name] ?? []);
  return values.length > 0 && !values.includes(false);
}

function listFlag(flags: Flags, name: string): string[] {
  return [flags[name]].flat().filter((value) => typeof value === "string");
}

export function numberFlag(flags: Flags, name: string): number | string | undefined {
  const text = textFlag(flags, name);
  return text?.trim() && Number.isFinite(Number(text)) ? Number(text) : text;
}

export function formatFlag<const Format extends string>(flags: Flags, formats: readonly Format[]): Format {
  const given = textFlag(flags, "format")?.toLowerCase() ?? "text";
  const format = formats.find((known) => known === given);
  if (!format) throw new UsageProblem(`--format must be one of ${formats.join(", ")}.`);
  return format;
}

export function spellFlag(key: string): string {
  return key === "text" ? "The task" : `--${key.replaceAll("_", "-")}`;
}

export function projectOptions(flags: Flags): ProjectOptions {
  const backend = textFlag(flags, "sandbox");
  return {
    folder: textFlag(flags, "cwd") ?? ".",
    env: process.env,
    flags: backend === undefined ? {} : { options: { sandbox: { backend } } },
    autoApprove: switchFlag(flags, "auto_approve", "y"),
    approvedTools: listFlag(flags, "auto_approve_tools").flatMap((list) => list.toLowerCase().split(/[\s,]+/)),
    trustProject: switchFlag(flags, "trust_project"),
  };
}

/** The input of the `open` and `prompt` operations, which validate it. */
export function runSettings(flags: Flags): Record<string, unknown> {
  return {
    ...Object.fromEntries(["model", "effort", "agent", "mode", "session"].map((name) => [name, textFlag(flags, name)])),
    continue: switchFlag(flags, "continue", "c"),
    attach: listFlag(flags, "attach"),
    max_turns: numberFlag(flags, "max_turns"),
    max_cost: numberFlag(flags, "max_cost"),
  };
}
