// This file declares the flags that commands share, and turns their values into options and settings.
import type { Command } from "cac";
import { type ProjectOptions, SANDBOX_BACKENDS } from "../../api/index.ts";
import { UsageProblem } from "../../core/errors.ts";
import { MODES } from "../../core/events.ts";
import { EFFORTS } from "../../core/model.ts";
import type { CommandLine } from "./arguments.ts";

type Flags = CommandLine["flags"];

export const REPORT_FORMATS = ["text", "json"] as const;
export const TASK_FORMATS = [...REPORT_FORMATS, "stream-json"] as const;

/** These keys of an operation's input hold the path of a file. */
const FILE_KEYS = ["file", "settings"];

/** This is as much of a valibot schema as help needs. */
interface Schema {
  type: string;
  options?: readonly unknown[];
  description?: string;
  wrapped?: Schema;
  pipe?: readonly Schema[];
  entries?: Record<string, Schema>;
}

export function withFormatFlag(command: Command, formats: readonly string[]): Command {
  return command.option(`--format ${formatAlternatives(formats)}`, "How to print the result; text by default");
}

export function withProjectFlags(command: Command): Command {
  return command
    .option("--cwd <dir>", "Work in this folder")
    .option(`--sandbox ${formatAlternatives(SANDBOX_BACKENDS)}`, "Where commands run")
    .option("--trust-project", "Trust this project's config for this once");
}

/** Adds the flags that say how the agent works, whatever the session. */
export function withRunFlags(command: Command): Command {
  return withProjectFlags(command)
    .option("--model <provider/model>", "The model to use")
    .option(`--effort ${formatAlternatives(EFFORTS)}`, "How hard it thinks")
    .option("--agent <id>", "The agent: coder, task or one from the config")
    .option(`--mode ${formatAlternatives(MODES)}`, "In plan and chat, nothing can be changed")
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

/** Returns a flag's value. If the flag was repeated, the last value wins. */
export function getTextFlag(flags: Flags, name: string): string | undefined {
  return getListFlag(flags, name).at(-1);
}

/** A switch is on if it was given under one of its names, and never negated. */
export function isFlagOn(flags: Flags, ...names: string[]): boolean {
  const values = names.flatMap((name) => flags[name] ?? []);
  return values.length > 0 && !values.includes(false);
}

function getListFlag(flags: Flags, name: string): string[] {
  return [flags[name]].flat().filter((value) => typeof value === "string");
}

export function getNumberFlag(flags: Flags, name: string): number | string | undefined {
  const text = getTextFlag(flags, name);
  return text?.trim() && Number.isFinite(Number(text)) ? Number(text) : text;
}

export function getFormat<const Format extends string>(flags: Flags, formats: readonly Format[]): Format {
  const given = getTextFlag(flags, "format")?.toLowerCase() ?? "text";
  const format = formats.find((known) => known === given);
  if (!format) throw new UsageProblem(`--format must be one of ${formats.join(", ")}.`);
  return format;
}

export function spellFlag(key: string): string {
  return key === "text" ? "The task" : `--${key.replaceAll("_", "-")}`;
}

export function toProjectOptions(flags: Flags): ProjectOptions {
  const backend = getTextFlag(flags, "sandbox");
  return {
    folder: getTextFlag(flags, "cwd") ?? ".",
    env: process.env,
    flags: backend === undefined ? {} : { options: { sandbox: { backend } } },
    autoApprove: isFlagOn(flags, "auto_approve", "y"),
    approvedTools: getListFlag(flags, "auto_approve_tools").flatMap((list) => list.toLowerCase().split(/[\s,]+/)),
    trustProject: isFlagOn(flags, "trust_project"),
  };
}

/** Builds the input of the `open` and `prompt` operations, which validate it. */
export function toRunSettings(flags: Flags): Record<string, unknown> {
  return {
    ...Object.fromEntries(
      ["model", "effort", "agent", "mode", "session"].map((name) => [name, getTextFlag(flags, name)]),
    ),
    continue: isFlagOn(flags, "continue", "c"),
    attach: getListFlag(flags, "attach"),
    max_turns: getNumberFlag(flags, "max_turns"),
    max_cost: getNumberFlag(flags, "max_cost"),
  };
}

/** Formats the placeholder for one of a few words. Help shows it, and completion offers the words. */
function formatAlternatives(words: readonly string[]): string {
  return `<${words.join("|")}>`;
}

/** Formats the placeholder for one key of an object's schema. */
export function formatPlaceholder(schema: Schema, key: string, type?: string): string {
  const words = flattenSchema(schema.entries?.[key]).find((part) => part.type === "picklist")?.options;
  if (words) return formatAlternatives(words.map(String));
  if (FILE_KEYS.includes(key)) return "<file>";
  return type === "integer" || type === "number" ? "<n>" : "<value>";
}

/** Reads a key's description from the valibot schema, since JSON Schema loses one that follows a transformation. */
export function findDescription(schema: Schema, key: string): string {
  return flattenSchema(schema.entries?.[key]).findLast(({ type }) => type === "description")?.description ?? "";
}

function flattenSchema(schema: Schema | undefined): Schema[] {
  return schema ? [schema, ...[schema.wrapped, ...(schema.pipe ?? [])].flatMap(flattenSchema)] : [];
}
