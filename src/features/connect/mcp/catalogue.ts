// Fetches the tools and prompts that a server offers, leaves out what is malformed, and checks values against its
// schemas.
import { type SchemaDraft, Validator } from "@cfworker/json-schema";
import * as v from "valibot";
import { isTable } from "../../../config/settings.ts";
import { getErrorMessage, Problem } from "../../../core/errors.ts";
import { findMisspelt, shorten } from "../../../core/format.ts";
import type { Json } from "../../../core/message.ts";
import { compileWildcard } from "../../../policy/patterns.ts";
import { createPromptNames, createToolNames, sanitizeName, toToolPrefix } from "./names.ts";
import type { McpServerSpec } from "./server.ts";
import type { McpConnection } from "./transport/connection.ts";

const MAX_ENTRIES = 5000;
const MAX_PAGES = 1000;
const MAX_SCHEMA_LENGTH = 50_000;
/** Once the tools have been listed, they wait this long for the prompts. */
const PROMPTS_GRACE_SECONDS = 3;

const Name = v.pipe(v.string(), v.nonEmpty());
export const OptionalText = v.fallback(v.string(), "");
const Flag = v.fallback(v.boolean(), false);

const ListedTool = v.object({
  name: Name,
  description: OptionalText,
  inputSchema: v.nullish(v.custom<Record<string, Json>>(isTable), { type: "object" }),
  annotations: v.fallback(v.object({ readOnlyHint: Flag }), { readOnlyHint: false }),
  execution: v.fallback(v.object({ taskSupport: OptionalText }), { taskSupport: "" }),
});
type ListedTool = v.InferOutput<typeof ListedTool>;

const ListedPrompt = v.object({
  name: Name,
  description: OptionalText,
  arguments: v.nullish(v.array(v.object({ name: Name, required: Flag })), []),
});

export type McpTool = ListedTool & { publicName: string; isDisabled: boolean };
export type McpPrompt = v.InferOutput<typeof ListedPrompt> & { command: string };

export interface Catalogue {
  tools: McpTool[];
  prompts: McpPrompt[];
  /** The notes say what was left out or renamed, and why. */
  notes: string[];
}

export const EMPTY_CATALOGUE: Catalogue = { tools: [], prompts: [], notes: [] };

const DRAFTS: Record<string, SchemaDraft> = { "draft-04": "4", "draft-06": "7", "draft-07": "7", "2019-09": "2019-09" };
const MAX_FAULTS = 5;

const getName = ({ name }: { name: string }): string => name;

export async function fetchCatalogue(
  connection: McpConnection,
  spec: McpServerSpec,
  signal: AbortSignal,
): Promise<Catalogue> {
  const notes: string[] = [];
  const givenUp = new AbortController();
  const late = new Problem(`It had not answered ${PROMPTS_GRACE_SECONDS} s after listing its tools.`);

  const listing = listAll(connection, "prompts", AbortSignal.any([signal, givenUp.signal])).catch((error) => {
    notes.push(`Its prompts could not be listed: ${shorten(getErrorMessage(givenUp.signal.reason ?? error), 200)}`);
    return [];
  });
  const tools = await listAll(connection, "tools", signal);
  // A server that has only prompts holds up nothing by taking its time.
  const timer = tools.length > 0 ? setTimeout(() => givenUp.abort(late), PROMPTS_GRACE_SECONDS * 1000) : undefined;
  const prompts = await listing;
  clearTimeout(timer);
  const named = nameTools(keepValid(ListedTool, "tool", tools, notes), spec, notes);
  const valid = keepValid(ListedPrompt, "prompt", prompts, notes);
  const commands = createPromptNames(spec.slug, valid.map(getName));
  return { tools: named, prompts: valid.map((each) => ({ ...each, command: commands.get(each.name) ?? "" })), notes };
}

async function listAll(connection: McpConnection, kind: "tools" | "prompts", signal: AbortSignal): Promise<unknown[]> {
  if (!connection.capabilities[kind]) return [];
  let entries: unknown[] = [];
  let cursor: unknown;
  for (let pages = 0; pages < MAX_PAGES && entries.length <= MAX_ENTRIES; pages++) {
    const page = await connection.request({ method: `${kind}/list`, params: cursor ? { cursor } : {} }, signal);
    if (!Array.isArray(page[kind])) throw new Problem(`Its answer to ${kind}/list holds no list.`);
    entries = entries.concat(page[kind]);
    cursor = page.nextCursor;
    if (!cursor && entries.length <= MAX_ENTRIES) return entries;
  }
  throw new Problem(`Its list of ${kind} goes on past the limit of ${MAX_ENTRIES} entries or ${MAX_PAGES} pages.`);
}

function keepValid<Entry extends { name: string }>(
  schema: v.GenericSchema<unknown, Entry>,
  noun: string,
  listed: unknown[],
  notes: string[],
): Entry[] {
  const entries = new Map<string, Entry>();
  for (const each of listed) {
    const result = v.safeParse(schema, each);
    const name = isTable(each) && typeof each.name === "string" ? each.name : "";
    if (!result.success)
      notes.push(describeOmission(noun, name, `its ${v.getDotPath(result.issues[0]) ?? "entry"} is malformed`));
    else if (entries.has(name)) notes.push(describeOmission(noun, name, "an earlier one has that name"));
    else entries.set(name, result.output);
  }
  return [...entries.values()];
}

function describeOmission(noun: string, name: string, why: string): string {
  return `The ${noun} ${JSON.stringify(shorten(name, 80))} is left out: ${why}.`;
}

/** Finds the tools that entries of `disabled_tools` were meant for, where those name none. */
function resolveMisspelt(names: Map<string, string>, spec: McpServerSpec, notes: string[]): string[] {
  const known = [...names].flat().map((name) => name.toLowerCase());
  const prefixes = spec.allSlugs.map((slug) => toToolPrefix(slug).toLowerCase()).sort((a, b) => b.length - a.length);
  const isOwn = (name: string): boolean =>
    prefixes.find((prefix) => name.startsWith(prefix)) === toToolPrefix(spec.slug).toLowerCase();
  const entries = [
    ...spec.settings.disabled_tools.map((name) => name.toLowerCase()),
    ...spec.disabledTools.filter(isOwn),
  ];
  return entries.flatMap((entry) => {
    if (known.includes(entry)) return [];
    const near = findMisspelt(entry, known);
    const meant = entry.includes("*") ? known.filter(compileWildcard(entry)) : near ? [near] : [];
    const outcome = meant.length > 0 ? `, so it is taken to mean ${shorten(meant.join(", "), 200)}` : "";
    notes.push(`disabled_tools names "${entry}", which is none of its tools${outcome}.`);
    return meant;
  });
}

function nameTools(listed: ListedTool[], spec: McpServerSpec, notes: string[]): McpTool[] {
  const { slug, allSlugs, settings } = spec;
  const names = createToolNames(slug, listed.map(getName), allSlugs);
  const disabled = [
    ...settings.disabled_tools.map((name) => name.toLowerCase()),
    ...resolveMisspelt(names, spec, notes),
  ];
  return listed.flatMap((tool) => {
    const publicName = names.get(tool.name) ?? "";
    const isDisabled = [tool.name, publicName].some((name) => disabled.includes(name.toLowerCase()));
    // bmo does not speak the experimental tasks, without which such a tool only fails.
    if (tool.execution.taskSupport === "required") return [];
    if (JSON.stringify(tool.inputSchema).length > MAX_SCHEMA_LENGTH) {
      if (!isDisabled)
        notes.push(describeOmission("tool", tool.name, `its schema is over ${MAX_SCHEMA_LENGTH} characters`));
      return [];
    }
    if (!isDisabled && !publicName.endsWith(sanitizeName(tool.name))) {
      notes.push(
        `The tool ${JSON.stringify(shorten(tool.name, 80))} is named ${publicName}, to be valid and distinct.`,
      );
    }
    return [{ ...tool, publicName, isDisabled }];
  });
}

/** Lists how a value breaks a server's JSON Schema. If the schema cannot be read, the check is left to the server. */
export function findSchemaFaults(value: unknown, schema: Record<string, unknown>): string[] {
  const draft = Object.entries(DRAFTS).find(([mark]) => String(schema.$schema).includes(mark))?.[1] ?? "2020-12";
  try {
    // The validator marks the schema that it is given, and throws at an undefined.
    const { errors } = new Validator(structuredClone(schema), draft).validate(JSON.parse(JSON.stringify(value)));
    const faults = errors.slice(-MAX_FAULTS).map(({ instanceLocation, error }) => {
      const place = instanceLocation.slice("#/".length);
      return shorten(place ? `${place}: ${error}` : error, 300);
    });
    return [...new Set(faults)];
  } catch {
    return [];
  }
}
