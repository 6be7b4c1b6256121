import type { Diagnostic } from "vscode-languageserver-protocol";
import type { Run } from "../../../agent/index.ts";
import { plural } from "../../../core/format.ts";
import { lineRuns } from "../../../workspace/diff.ts";
import type { Hub } from "./hub.ts";
import type { Text } from "./text.ts";

const SEVERITIES = ["error", "error", "warning", "note"];
const MESSAGE_CHARACTERS = 500;

export const SEVERITY = { error: 1, warning: 2, note: 3 } as const;

/** A server's diagnostics of one text. */
export interface Findings {
  path: string;
  text: Text;
  diagnostics: Diagnostic[];
}

export function severityOf({ severity }: Diagnostic): number {
  return severity ?? SEVERITY.error;
}

/**
 * The errors and warnings of `after` that `before` lacks. An old one may have moved with its line, or anywhere within
 * the lines that replaced its own. If the old ones are unknown, all on changed lines count as new.
 */
export function introduced(before: { text: Text; diagnostics?: Diagnostic[] }, after: Findings): Findings {
  const [oldStretches, newStretches] = stretchesOf(before.text.content, after.text.content);
  const stretchOf = (stretches: string[], text: Text, { range }: Diagnostic): string =>
    stretches[text.lineNumberOf(range.start) - 1] ?? "changed end";
  const keyOf = (stretch: string, diagnostic: Diagnostic): string =>
    JSON.stringify([stretch, severityOf(diagnostic), diagnostic.code, diagnostic.message]);

  const known = isEcho(before, after) ? undefined : before.diagnostics;
  const old = Map.groupBy(known ?? [], (each) => keyOf(stretchOf(oldStretches, before.text, each), each));
  const diagnostics = after.diagnostics.filter((each) => {
    const stretch = stretchOf(newStretches, after.text, each);
    const isNew = known ? !old.get(keyOf(stretch, each))?.pop() : stretch.startsWith("changed");
    return isNew && severityOf(each) <= SEVERITY.warning;
  });
  return { ...after, diagnostics };
}

/** A server that diagnoses the file on disk gives the new text's diagnostics for the old one, where they mark other words. */
function isEcho(before: { text: Text; diagnostics?: Diagnostic[] }, { text, diagnostics }: Findings): boolean {
  const marksOtherWords = ({ range }: Diagnostic): boolean => before.text.slice(range) !== text.slice(range);
  return Bun.deepEquals(before.diagnostics, diagnostics) && diagnostics.some(marksOtherWords);
}

/** A name for each line of the two texts. A line that was kept shares it with itself, and a hunk's lines share one. */
function stretchesOf(before: string, after: string): [string[], string[]] {
  const [old, fresh]: [string[], string[]] = [[], []];
  let kept = 0;
  for (const { value, added, removed } of lineRuns(before, after)) {
    for (const _ of value.replace(/\n$/, "").split("\n")) {
      const name = added || removed ? `changed ${kept}` : `kept ${kept++}`;
      if (!added) old.push(name);
      if (!removed) fresh.push(name);
    }
  }
  return [old, fresh];
}

/** One line for each, errors first. */
export async function describeFindings(all: Findings[], hub: Hub, run: Run, most: number): Promise<string[]> {
  const rows = all.flatMap(({ path, text, diagnostics }) =>
    diagnostics
      .map((diagnostic) => ({ path, text, diagnostic, line: text.lineNumberOf(diagnostic.range.start) }))
      .sort((a, b) => a.line - b.line),
  );
  if (rows.length === 0) return [];
  const sight = hub.sightOf(run);
  const filetypes = hub.byServer(all.map(({ path }) => path)).flatMap(({ launch }) => launch.definition.filetypes);
  const censor = await sight.censor(filetypes, run.signal);
  rows.sort((a, b) => severityOf(a.diagnostic) - severityOf(b.diagnostic));
  const lines = rows.slice(0, most).map(({ path, text, diagnostic, line }) => {
    const { message, code } = diagnostic;
    const words = censor.clean(typeof message === "string" ? message : message.value, text.content);
    const said = sight.quote(words, MESSAGE_CHARACTERS).replace(/\s*\n\s*/g, " ");
    return `${sight.workspace.show(path)}:${line}: ${SEVERITIES[severityOf(diagnostic)]}: ${said}${code ? ` [${code}]` : ""}`;
  });
  return rows.length > most ? [...lines, `[${plural(rows.length - most, "more diagnostic")}.]`] : lines;
}
