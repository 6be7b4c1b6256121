// Implements the tools that change no file, which are all the language server tools but lsp_rename.
import type { SymbolInformation } from "vscode-languageserver-protocol";
import { Problem } from "../../../core/errors.ts";
import { capList, plural } from "../../../core/format.ts";
import { type FileDiagnostics, formatDiagnostics, getSeverity, SEVERITY } from "./edit-checker.ts";
import {
  type Declaration,
  type FileRange,
  findDefinitions,
  findReferences,
  getBareName,
  listDeclarations,
  locateUri,
  openOverlooked,
  SYMBOL_KINDS,
  type SymbolMention,
  withSymbol,
} from "./locations.ts";
import { MAX_SERVERS, type ServerGroup } from "./pool.ts";
import type { LspLaunch } from "./registry.ts";
import { gatherAnswers, type LspRequest, listCaveats, requireCapability, ServerTimeout } from "./request.ts";
import type { ServerHandle } from "./server.ts";

const DIAGNOSE_SECONDS = 15;
const RESTART_SECONDS = 25;
const MAX_FILES = 50;
const MAX_DIAGNOSTICS = 100;
const MAX_LOCATIONS = 200;
const MAX_SYMBOLS = 300;

interface Report {
  findings: FileDiagnostics[];
  notes: string[];
}

export async function reportDiagnostics(request: LspRequest, { file_path }: { file_path?: string }): Promise<string> {
  if (file_path && !(await isWorkspace(request, file_path))) {
    const { source, launch } = await request.openFile(file_path);
    const report = await diagnoseGroup(request, { launch, paths: [source.path] });
    return formatReports(request, [report], request.view.workspace.show(source.path));
  }
  const groups = await chooseFiles(request);
  if (groups.length === 0) throw new Problem("No file here has a language server. Use the project's own checks.");
  const reports = await gatherAnswers(
    groups.map(({ launch, paths }) => diagnoseGroup(request, { launch, paths: paths.slice(0, MAX_FILES) })),
    (note) => ({ findings: [], notes: [note] }),
  );
  const diagnosed = reports.flatMap(({ findings }) => findings).length;
  const total = groups.flatMap(({ paths }) => paths).length;
  const scope = `[Checked ${diagnosed} of ${total} files, changed ones first. Name a file_path for another.]`;
  if (diagnosed < total) reports.push({ findings: [], notes: [scope] });
  return formatReports(request, reports, plural(diagnosed, "file"));
}

async function isWorkspace({ view: { workspace } }: LspRequest, name: string): Promise<boolean> {
  return [workspace.root, workspace.cwd].includes((await workspace.locate(name)).path);
}

/** Chooses the files of the languages that the session has worked in, or else of all. The latest changes come first. */
async function chooseFiles({ pool, view, call }: LspRequest): Promise<ServerGroup[]> {
  const changed: string[] = [];
  for (const path of [...view.changed, ...view.staged].reverse()) {
    if (view.canRead({ path }) && (await view.workspace.files.inspect(path))?.kind === "file") changed.push(path);
  }
  const inUse = pool.groupByServer(changed).map(({ launch }) => launch.key);
  const groups = pool.groupByServer([...new Set([...changed, ...(await pool.listSourceFiles(view, call.signal))])]);
  return groups.filter(({ launch }) => inUse.length === 0 || inUse.includes(launch.key)).slice(0, MAX_SERVERS);
}

async function diagnoseGroup(request: LspRequest, { launch, paths }: ServerGroup): Promise<Report> {
  const server = await request.pool.acquire(launch, request.caller);
  const findings: FileDiagnostics[] = [];
  const notes = await request
    .use(server, DIAGNOSE_SECONDS, async (handle) => {
      const { documents, signal } = handle;
      for (const path of paths) await handle.open(path);
      await handle.waitForIndexing();
      await documents.refresh(paths, signal);
      for (const path of paths) {
        const text = documents.getText(path);
        if (!text) continue;
        const all = await documents.diagnose(path, signal);
        findings.push({ path, text, diagnostics: all.filter((each) => getSeverity(each) <= SEVERITY.note) });
      }
      return listCaveats(handle);
    })
    .catch((error) => {
      if (!(error instanceof ServerTimeout)) throw error;
      return [`[Diagnostics of ${plural(paths.length - findings.length, "file")} are pending. ${error.message}]`];
    });
  const diagnosed = findings.map(({ path }) => path);
  request.checker.forget(request.caller.run, server, diagnosed);
  return { findings, notes };
}

async function formatReports({ pool, caller }: LspRequest, reports: Report[], scope: string): Promise<string> {
  const findings = reports.flatMap((report) => report.findings);
  const lines = await formatDiagnostics(findings, pool, caller.run, MAX_DIAGNOSTICS);
  if (lines.length === 0 && findings.length > 0) lines.push(`No diagnostics in ${scope}.`);
  return [...lines, ...reports.flatMap((report) => report.notes)].join("\n");
}

export function reportDefinition(request: LspRequest, mention: SymbolMention): Promise<string> {
  return withSymbol(request, mention, async (handle, point) =>
    formatLocations(handle, await findDefinitions(handle, point), `No definition of ${mention.symbol} was found.`),
  );
}

export function reportReferences(request: LspRequest, mention: SymbolMention): Promise<string> {
  return withSymbol(request, mention, async (handle, point) => {
    requireCapability(handle, "referencesProvider", "find references");
    const { view, launch, signal } = handle;
    await openOverlooked(handle, await view.findFilesWith(getBareName(mention.symbol), launch.root, signal, true));
    const locations = await findReferences(handle, point, true);
    return formatLocations(handle, locations, `No references to ${mention.symbol} were found.`);
  });
}

async function formatLocations(handle: ServerHandle, locations: FileRange[], none: string): Promise<string> {
  const onLines = new Map(locations.map((each) => [`${each.place.path} ${each.range.start.line}`, each]));
  const sorted = [...onLines.values()].sort(
    (a, b) => a.place.path.localeCompare(b.place.path) || a.range.start.line - b.range.start.line,
  );
  const lines = await Promise.all(sorted.slice(0, MAX_LOCATIONS).map((location) => formatLocation(handle, location)));
  const left = sorted.slice(MAX_LOCATIONS);
  const files = plural(new Set(left.map(({ place }) => place.path)).size, "file");
  if (left.length > 0) lines.push(`[${plural(left.length, "more line")}, in ${files}.]`);
  return [...(lines.length > 0 ? lines : [none]), ...listCaveats(handle)].join("\n");
}

/** Formats `path:line`, and adds the line itself unless reading it would need approval. */
async function formatLocation({ view }: ServerHandle, { place, range }: FileRange): Promise<string> {
  const name = view.workspace.show(place.path);
  const text = await view.readText(place.path);
  if (!text) return `${name}:${range.start.line + 1}`;
  const line = text.toLineNumber(range.start);
  return `${name}:${line}: ${view.quote(text.line(line))}`;
}

export async function reportSymbols(
  request: LspRequest,
  { file_path, query }: { file_path?: string; query?: string },
): Promise<string> {
  if (!file_path && !query) throw new Problem("Give file_path for a file's outline, or query to search the project.");
  const lines = file_path ? await outlineFile(request, file_path, query) : await searchSymbols(request, query ?? "");
  const shown = capList(lines, MAX_SYMBOLS, (count) => `[${plural(count, "more symbol")}. Narrow the query.]`);
  return shown.join("\n") || "No symbols were found.";
}

async function outlineFile(request: LspRequest, name: string, query = ""): Promise<string[]> {
  const { source, launch } = await request.openFile(name);
  const rows = (declarations: Declaration[], indent: string): string[] =>
    declarations.flatMap(({ name, kind, range, nameRange, members }) => {
      const inner = rows(members, `${indent}  `);
      if (inner.length === 0 && !name.toLowerCase().includes(query.toLowerCase())) return [];
      const [first, last] = [nameRange.start, range.end].map((position) => source.text.toLineNumber(position));
      return [`${indent}${first === last ? first : `${first}-${last}`} ${kind} ${request.view.quote(name)}`, ...inner];
    });
  return request.withServer(launch, source.path, async (handle) =>
    rows(await listDeclarations(handle, source.path), ""),
  );
}

async function searchSymbols(request: LspRequest, query: string): Promise<string[]> {
  const { pool, view, call } = request;
  const groups = pool.groupByServer(await pool.listSourceFiles(view, call.signal)).slice(0, MAX_SERVERS);
  if (groups.length === 0) throw new Problem("No file here has a language server. Use search.");
  const matches = await view.findFilesWith(query, view.workspace.root, call.signal);
  const answers = groups.map(({ launch, paths }) => {
    const file = [...new Set(matches).intersection(new Set(paths))][0] ?? paths[0] ?? "";
    return request.withServer(launch, file, async (handle) => {
      await openOverlooked(handle, matches);
      return findMatchingSymbols(handle, query);
    });
  });
  return (await gatherAnswers(answers, (note) => [note])).flat();
}

async function findMatchingSymbols(handle: ServerHandle, query: string): Promise<string[]> {
  requireCapability(handle, "workspaceSymbolProvider", "search for symbols");
  const { connection, view, signal } = handle;
  const found = (await connection.request<SymbolInformation[]>("workspace/symbol", { query }, signal)) ?? [];
  const getRank = ({ name }: SymbolInformation): number => (name === query ? 0 : name.includes(query) ? 1 : 2);
  const lines: string[] = [];
  for (const { name, kind, location, containerName } of found.sort((a, b) => getRank(a) - getRank(b))) {
    const place = await locateUri(handle, location.uri);
    if (!place || !view.canRead(place)) continue;
    const text = lines.length < MAX_SYMBOLS ? await view.readText(place.path) : undefined;
    const line = text?.toLineNumber(location.range.start) ?? location.range.start.line + 1;
    const label = view.quote(
      `${SYMBOL_KINDS[kind - 1] ?? "symbol"} ${name}${containerName ? ` in ${containerName}` : ""}`,
    );
    lines.push(`${view.workspace.show(place.path)}:${line}: ${label}`);
  }
  return [...listCaveats(handle), ...lines];
}

export async function restartServers(request: LspRequest, { server: name }: { server?: string }): Promise<string> {
  const { pool, caller, view } = request;
  const lines: string[] = [];
  for (const launch of await findNamedLaunches(request, name)) {
    await pool.servers.find((server) => server.launch.key === launch.key)?.stop();
    const server = await pool.acquire(launch, { ...caller, asksAgain: true });
    await request.use(server, RESTART_SECONDS, async () => {});
    const where = launch.root === view.workspace.cwd ? "" : ` for ${view.workspace.show(launch.root)}`;
    lines.push(`The ${launch.definition.name} language server${where} has started afresh.`);
  }
  return lines.join("\n");
}

/** Finds the servers of this name that have run, or else those that could. */
async function findNamedLaunches({ pool, view, call }: LspRequest, name: string | undefined): Promise<LspLaunch[]> {
  const isNamed = ({ definition, program }: LspLaunch): boolean =>
    !name || [definition.name, program.command].some((each) => each.toLowerCase() === name.toLowerCase());
  const started = pool.servers.map(({ launch }) => launch).filter(isNamed);
  if (started.length > 0) return started.slice(-MAX_SERVERS);
  const possible = pool.groupByServer(await pool.listSourceFiles(view, call.signal)).map(({ launch }) => launch);
  if (possible.some(isNamed)) return possible.filter(isNamed).slice(0, MAX_SERVERS);
  const names = [...new Set(possible.map(({ definition }) => definition.name))].join(", ");
  throw new Problem(
    names ? `There is no language server "${name}". Use one of: ${names}.` : "No file here has a language server.",
  );
}
