// The `tool_help` tool, by which the model finds the tools that are not in its list.
import * as v from "valibot";
import type { ToolSpec } from "../../core/model.ts";
import { type Call, type Operation, operation } from "../operation.ts";
import { toToolSpec } from "./input.ts";

const MOST_DESCRIBED = 5;
const MOST_NAMED = 250;

interface Findings {
  described: ToolSpec[];
  /** These are the other matches, or every tool if there is no match. */
  named: string[];
  notes: string[];
}

const getName = (tool: Operation): string => tool.names.tool ?? "";

/** `gather` waits for late tools, which `offered` then includes. */
export function createHelpTool(
  offered: () => Operation[],
  gather: (words: string[], signal: AbortSignal) => Promise<string[]>,
): Operation {
  async function find(query: string, { run, signal }: Call): Promise<Findings> {
    const words: string[] = query.toLowerCase().match(/[\w-]+/g) ?? [];
    const isNamed = (tool: Operation): boolean => words.includes(getName(tool).toLowerCase());
    const ownNames = offered().flatMap((tool) => (tool.parameters ? [] : [getName(tool)]));
    const isAllOwn = words.length > 0 && words.every((word) => ownNames.includes(word));
    const notes = isAllOwn ? [] : await gather(words, signal);

    // A tool that cannot work here is described only when it is asked for by name, and then with the reason.
    const unavailable = run?.toolbox.listUnavailable(run) ?? [];
    const tools = offered().filter((tool) => isNamed(tool) || !unavailable.some(({ name }) => name === getName(tool)));
    notes.push(...new Set(unavailable.flatMap(({ name, reason }) => (words.includes(name) ? reason : []))));
    const exact = tools.filter(isNamed);
    if (exact.length === new Set(words).size && exact.length > 0) {
      return { described: exact.map(toToolSpec), named: [], notes };
    }
    const related = rank(tools, words).filter((tool) => !isNamed(tool));
    const described = [...exact, ...related].slice(0, Math.max(exact.length, MOST_DESCRIBED));
    const others = described.length > 0 ? related.filter((tool) => !described.includes(tool)) : tools;
    return { described: described.map(toToolSpec), named: others.map(getName), notes };
  }

  return operation({
    summary: "Find more tools and their arguments, by name or purpose.",
    input: v.object({ query: v.string() }),
    names: { tool: "tool_help" },
    kind: "search",
    readOnly: true,
    subject: ({ query }) => query,
    run: ({ query }, call) => find(query, call),
    render,
  });
}

/** Lists the tools that have any of the words, best first. A word counts twice in a name. */
function rank(tools: Operation[], words: string[]): Operation[] {
  const parts = [...new Set(words.flatMap((word) => [word, ...word.split("-")]))];
  const hits = (text: string): number =>
    parts.filter((part) => part.length > 2 && text.toLowerCase().includes(part)).length;
  const nameHits = (name: string): number =>
    hits(name) + parts.filter((part) => part.length < 3 && name.split("_").includes(part)).length;
  const scored = tools.map((tool) => ({ tool, score: 2 * nameHits(getName(tool)) + hits(tool.summary) }));
  const related = scored.filter(({ score }) => score > 0);
  return related.sort((a, b) => b.score - a.score).map(({ tool }) => tool);
}

function render({ described, named, notes }: Findings): string {
  const entries = described.map(
    (spec) => `${spec.name}: ${spec.description}\nargs: ${JSON.stringify(spec.parameters)}`,
  );
  const more = named.length > MOST_NAMED ? `, and ${named.length - MOST_NAMED} more` : "";
  const lead = described.length > 0 ? "These match too." : "Nothing matches.";
  const names = `${lead} Ask for one of these by name: ${named.slice(0, MOST_NAMED).join(", ")}${more}.`;
  return [...entries, ...(named.length > 0 ? [names] : []), ...notes].join("\n\n");
}
