import * as v from "valibot";
import { isTable } from "../../../config/settings.ts";
import { getErrorMessage, Problem } from "../../../core/errors.ts";
import { findMisspelt, shorten } from "../../../core/format.ts";
import type { Json } from "../../../core/message.ts";
import { compileWildcard } from "../../../policy/patterns.ts";
import type { Link } from "./link/link.ts";
import { plainName, prefixOf, promptNames, toolNames } from "./names.ts";
import type { ServerParts } from "./server.ts";

const MOST_ENTRIES = 5000;
const MOST_PAGES = 1000;
const LONGEST_SCHEMA = 50_000;
/** How long tools that have been listed wait for the prompts. */
const PROMPTS_GRACE_SECONDS = 3;

const Name = v.pipe(v.string(), v.nonEmpty());
const Words = v.fallback(v.string(), "");
const Switch = v.fallback(v.boolean(), false);

const ListedTool = v.object({
  name: Name,
  description: Words,
  inputSchema: v.nullish(v.custom<Record<string, Json>>(isTable), { type: "object" }),
  annotations: v.fallback(v.object({ readOnlyHint: Switch }), { readOnlyHint: false }),
  execution: v.fallback(v.object({ taskSupport: Words }), { taskSupport: "" }),
});
type ListedTool = v.InferOutput<typeof ListedTool>;

const ListedPrompt = v.object({
  name: Name,
  description: Words,
  arguments: v.nullish(v.array(v.object({ name: Name, required: Switch })), []),
});

export type Tool = ListedTool & { publicName: string; isDisabled: boolean };
export type Prompt = v.InferOutput<typeof ListedPrompt> & { command: string };

/** What a server offers, less what is malformed. */
export interface Catalogue {
  tools: Tool[];
  prompts: Prompt[];
  /** What was left out or renamed, and why. */
  notes: string[];
}

export const EMPTY_CATALOGUE: Catalogue = { tools: [], prompts: [], notes: [] };

export async function fetchCatalogue(link: Link, parts: ServerParts, signal: AbortSignal): Promise<Catalogue> {
  const notes: string[] = [];
  const givenUp = new AbortController();
  const late = new Problem(`It had not answered ${PROMPTS_GRACE_SECONDS} s after listing its tools.`);

  const listing = listAll(link, "prompts", AbortSignal.any([signal, givenUp.signal])).catch((error) => {
    notes.push(`Its prompts could not be listed: ${shorten(getErrorMessage(givenUp.signal.reason ?? error), 200)}`);
    return [];
  });
  const tools = await listAll(link, "tools", signal);
  // A server that has only prompts holds up nothing by taking its time.
  const timer = tools.length > 0 ? setTimeout(() => givenUp.abort(late), PROMPTS_GRACE_SECONDS * 1000) : undefined;
  const prompts = await listing;
  clearTimeout(timer);
  return {
    tools: nameTools(wellFormed(ListedTool, "tool", tools, notes), parts, notes),
    prompts: namePrompts(wellFormed(ListedPrompt, "prompt", prompts, notes), parts.stem),
    notes,
  };
}

async function listAll(link: Link, kind: "tools" | "prompts", signal: AbortSignal): Promise<unknown[]> {
  if (!link.capabilities[kind]) return [];
  let entries: unknown[] = [];
  let cursor: unknown;
  for (let pages = 0; pages < MOST_PAGES && entries.length <= MOST_ENTRIES; pages++) {
    const page = await link.request({ method: `${kind}/list`, params: cursor ? { cursor } : {} }, signal);
    if (!Array.isArray(page[kind])) throw new Problem(`Its answer to ${kind}/list holds no list.`);
    entries = entries.concat(page[kind]);
    cursor = page.nextCursor;
    if (!cursor && entries.length <= MOST_ENTRIES) return entries;
  }
  throw new Problem(`Its list of ${kind} goes on past the limit of ${MOST_ENTRIES} entries or ${MOST_PAGES} pages.`);
}

function wellFormed<Entry extends { name: string }>(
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
      notes.push(leftOut(noun, name, `its ${v.getDotPath(result.issues[0]) ?? "entry"} is malformed`));
    else if (entries.has(name)) notes.push(leftOut(noun, name, "an earlier one has that name"));
    else entries.set(name, result.output);
  }
  return [...entries.values()];
}

function leftOut(noun: string, name: string, why: string): string {
  return `The ${noun} ${JSON.stringify(shorten(name, 80))} is left out: ${why}.`;
}

/** Finds the tools that entries of `disabled_tools` were meant for, where those name none. */
function meantBySlips(names: Map<string, string>, parts: ServerParts, notes: string[]): string[] {
  const known = [...names].flat().map((name) => name.toLowerCase());
  const prefixes = parts.allStems.map((stem) => prefixOf(stem).toLowerCase()).sort((a, b) => b.length - a.length);
  const isOwn = (name: string): boolean =>
    prefixes.find((prefix) => name.startsWith(prefix)) === prefixOf(parts.stem).toLowerCase();
  const entries = [
    ...parts.settings.disabled_tools.map((name) => name.toLowerCase()),
    ...parts.disabledTools.filter(isOwn),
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

function nameTools(listed: ListedTool[], parts: ServerParts, notes: string[]): Tool[] {
  const { stem, allStems, settings } = parts;
  const originals = listed.map(({ name }) => name);
  const names = toolNames(stem, originals, allStems);
  const disabled = [...settings.disabled_tools.map((name) => name.toLowerCase()), ...meantBySlips(names, parts, notes)];
  return listed.flatMap((tool) => {
    const publicName = names.get(tool.name) ?? "";
    const isDisabled = [tool.name, publicName].some((name) => disabled.includes(name.toLowerCase()));
    // bmo does not speak the experimental tasks, without which such a tool only fails.
    if (tool.execution.taskSupport === "required") return [];
    if (JSON.stringify(tool.inputSchema).length > LONGEST_SCHEMA) {
      if (!isDisabled) notes.push(leftOut("tool", tool.name, `its schema is over ${LONGEST_SCHEMA} characters`));
      return [];
    }
    if (!isDisabled && !publicName.endsWith(plainName(tool.name))) {
      notes.push(
        `The tool ${JSON.stringify(shorten(tool.name, 80))} is named ${publicName}, to be valid and distinct.`,
      );
    }
    return [{ ...tool, publicName, isDisabled }];
  });
}

function namePrompts(listed: v.InferOutput<typeof ListedPrompt>[], stem: string): Prompt[] {
  const originals = listed.map(({ name }) => name);
  const names = promptNames(stem, originals);
  return listed.map((prompt) => ({ ...prompt, command: names.get(prompt.name) ?? "" }));
}
