import type { DocumentSymbol, Range, SymbolInformation } from "vscode-languageserver-protocol";
import { getErrorMessage, Problem } from "../../../core/errors.ts";
import { capList, plural } from "../../../core/format.ts";
import { caveats, type Errand, requireCapability } from "./errand.ts";
import { MAX_RUNNING } from "./hub.ts";
import type { Turn } from "./server.ts";
import { openOverlooked, placeOf } from "./spots.ts";
import { uriOf } from "./text.ts";

const MOST_SHOWN = 300;

/** In the order of the protocol's numbers, from 1. */
const KINDS = `file module namespace package class method property field constructor enum interface function variable
  constant string number boolean array object key null member struct event operator type`.split(/\s+/);
/** What these hold is local to them. */
const CLOSED = ["function", "method", "constructor", "variable", "constant", "property"];

export interface Declaration {
  name: string;
  kind: string;
  /** All of it, and its name. */
  range: Range;
  nameRange: Range;
  members: Declaration[];
}

/** Of an open file, in the order in which they stand. */
export async function declarationsIn(turn: Turn, path: string): Promise<Declaration[]> {
  requireCapability(turn, "documentSymbolProvider", "list a file's symbols");
  const params = { textDocument: { uri: uriOf(path) } };
  const { connection, signal } = turn;
  return declared(await connection.request("textDocument/documentSymbol", params, signal));
}

function declared(symbols: (DocumentSymbol | SymbolInformation)[] | null | undefined): Declaration[] {
  const declarations = (symbols ?? []).map((symbol): Declaration => {
    const [name, kind] = [symbol.name, KINDS[symbol.kind - 1] ?? "symbol"];
    if ("location" in symbol)
      return { name, kind, range: symbol.location.range, nameRange: symbol.location.range, members: [] };
    const members = CLOSED.includes(kind) ? [] : declared(symbol.children);
    return { name, kind, range: symbol.range, nameRange: symbol.selectionRange, members };
  });
  return declarations.sort((a, b) => a.range.start.line - b.range.start.line);
}

export async function symbols(
  errand: Errand,
  { file_path, query }: { file_path?: string; query?: string },
): Promise<string> {
  if (!file_path && !query) throw new Problem("Give file_path for a file's outline, or query to search the project.");
  const lines = file_path ? await outline(errand, file_path, query) : await search(errand, query ?? "");
  const shown = capList(lines, MOST_SHOWN, (count) => `[${plural(count, "more symbol")}. Narrow the query.]`);
  return shown.join("\n") || "No symbols were found.";
}

async function outline(errand: Errand, name: string, query = ""): Promise<string[]> {
  const { source, launch } = await errand.named(name);
  const rows = (declarations: Declaration[], indent: string): string[] =>
    declarations.flatMap(({ name, kind, range, nameRange, members }) => {
      const inner = rows(members, `${indent}  `);
      if (inner.length === 0 && !name.toLowerCase().includes(query.toLowerCase())) return [];
      const [first, last] = [nameRange.start, range.end].map((position) => source.text.lineNumberOf(position));
      return [`${indent}${first === last ? first : `${first}-${last}`} ${kind} ${errand.sight.quote(name)}`, ...inner];
    });
  return errand.consult(launch, source.path, async (turn) => rows(await declarationsIn(turn, source.path), ""));
}

async function search(errand: Errand, query: string): Promise<string[]> {
  const { hub, sight, call } = errand;
  const groups = hub.byServer(await hub.sourceFiles(sight, call.signal)).slice(0, MAX_RUNNING);
  if (groups.length === 0) throw new Problem("No file here has a language server. Use search.");
  const holders = await sight.holding(query, sight.workspace.root, call.signal);
  const outcomes = await Promise.allSettled(
    groups.map(({ launch, paths }) => {
      const file = [...new Set(holders).intersection(new Set(paths))][0] ?? paths[0] ?? "";
      return errand.consult(launch, file, async (turn) => {
        await openOverlooked(turn, holders);
        return matches(turn, query);
      });
    }),
  );
  if (outcomes.every(({ status }) => status === "rejected")) throw (outcomes[0] as PromiseRejectedResult).reason;
  return outcomes.flatMap((each) => (each.status === "fulfilled" ? each.value : [`[${getErrorMessage(each.reason)}]`]));
}

async function matches(turn: Turn, query: string): Promise<string[]> {
  requireCapability(turn, "workspaceSymbolProvider", "search for symbols");
  const { connection, sight, signal } = turn;
  const found = (await connection.request<SymbolInformation[]>("workspace/symbol", { query }, signal)) ?? [];
  const rankOf = ({ name }: SymbolInformation): number => (name === query ? 0 : name.includes(query) ? 1 : 2);
  const lines: string[] = [];
  for (const { name, kind, location, containerName } of found.sort((a, b) => rankOf(a) - rankOf(b))) {
    const place = await placeOf(turn, location.uri);
    if (!place || !sight.isOpenToRead(place)) continue;
    const text = lines.length < MOST_SHOWN ? await sight.textOf(place.path) : undefined;
    const line = text?.lineNumberOf(location.range.start) ?? location.range.start.line + 1;
    const label = sight.quote(`${KINDS[kind - 1] ?? "symbol"} ${name}${containerName ? ` in ${containerName}` : ""}`);
    lines.push(`${sight.workspace.show(place.path)}:${line}: ${label}`);
  }
  return [...caveats(turn), ...lines];
}
