// Tells the model which errors and warnings its edits have introduced, by comparing a server's diagnostics of the old
// texts with those of the new.
import type { Diagnostic } from "vscode-languageserver-protocol";
import type { Run } from "../../../agent/index.ts";
import { getErrorMessage, Problem, Refusal } from "../../../core/errors.ts";
import { plural } from "../../../core/format.ts";
import { unlessAborted } from "../../../core/waiting.ts";
import { diffByLine } from "../../../workspace/lines.ts";
import { DocumentText } from "./file-view.ts";
import type { ServerPool } from "./pool.ts";
import type { LspLaunch } from "./registry.ts";
import type { LanguageServer, ServerHandle } from "./server.ts";

/** A call waits this long for a server that has just started, is up, or has never diagnosed an earlier edit. */
export const WAIT_MILLISECONDS = { cold: 5000, warm: 2000, mute: 300 };
/** A run that would end waits this long for pending checks. */
const LAST_WAIT_MILLISECONDS = 10_000;
/** A check is given up after this long. */
const LIMIT_SECONDS = 30;
const MAX_FILES = 20;
const MAX_SHOWN = 20;
const WHERE_TO_LOOK = "`bmo config show-lsp` shows each server and its program.";

/** A server has this long to diagnose the edited files as they were, and this long for each pass over the others. */
const TIMEOUT_MILLISECONDS = { originals: 10_000, neighbours: 1000 };
/** This many other files are checked for what the edit broke there. */
const MAX_NEIGHBOURS = 8;

const SEVERITIES = ["error", "error", "warning", "note"];
const MESSAGE_CHARACTERS = 500;

export const SEVERITY = { error: 1, warning: 2, note: 3 } as const;

/** This is recorded just before an edit is made. */
export interface PendingEdit {
  callId: string;
  originals: Originals;
  /** This is the wait that remains for each server that was shown the files beforehand. */
  waits: Map<LanguageServer, number>;
}

/** A check compares files as they are with what they were when the model last heard of them. */
interface Check {
  originals: Originals;
  stop: AbortController;
  done: Promise<void>;
  outcome?: FileDiagnostics[] | Error;
}

/** Maps each path to its text before an edit, or to undefined for a new file. */
type Originals = Map<string, DocumentText | undefined>;

/** Maps each path to its diagnostics, or to undefined if the server said nothing in time. */
type Diagnosed = Map<string, Diagnostic[] | undefined>;

/** These are a server's diagnostics of one text. */
export interface FileDiagnostics {
  path: string;
  text: DocumentText;
  diagnostics: Diagnostic[];
}

/** This is a file before an edit. Its diagnostics are missing if the server gave none in time. */
type Baseline = { text: DocumentText; diagnostics?: Diagnostic[] };

/** Tells a run what its edits have introduced: in their own results if the server is quick, and otherwise in later ones. */
export class EditChecker {
  readonly #pool: ServerPool;
  readonly #open = new Map<Run, Map<LanguageServer, Check>>();
  /** This holds each server's last reported failure, so that it is reported only once. */
  readonly #reportedFailures = new Map<string, string>();
  /** A run has ended without these servers' answers. No other run waits for one until it has finished a check. */
  readonly #overdue = new WeakSet<LanguageServer>();

  constructor(pool: ServerPool) {
    this.#pool = pool;
  }

  /** Takes the baseline now, while a server that reads the disk still finds the old texts. It never asks for approval. */
  async beforeEdit(run: Run, callId: string, paths: string[]): Promise<PendingEdit> {
    const view = this.#pool.createView(run);
    const served = this.#pool.groupByServer(paths).flatMap((group) => group.paths);
    const wanted = served.filter((path) => view.canRead({ path })).slice(0, MAX_FILES);
    const originals = new Map(
      await Promise.all(wanted.map(async (path) => [path, await view.readText(path)] as const)),
    );
    const waits = new Map<LanguageServer, number>();
    const groups = this.#pool.groupByServer(wanted).map(async ({ launch, paths }) => {
      const server = await this.#pool.acquire(launch, { run, callId, isOptional: true, isSilent: true });
      if (this.#open.get(run)?.has(server)) return;
      const wait = WAIT_MILLISECONDS[server.isCold ? "cold" : "warm"];
      const deadline = performance.now() + wait;
      const bounded = AbortSignal.any([run.signal, AbortSignal.timeout(wait / 2)]);
      await server.use(view, bounded, (handle) => diagnoseBaseline(handle, pick(paths, originals))).catch(() => {});
      waits.set(server, Math.max(wait / 2, Math.round(deadline - performance.now())));
    });
    await Promise.allSettled(groups);
    return { callId, originals, waits };
  }

  async afterEdit(run: Run, { callId, originals, waits }: PendingEdit): Promise<string[]> {
    const groups = this.#pool.groupByServer([...originals.keys()]).map(async ({ launch, paths }) => {
      try {
        const server = await this.#pool.acquire(launch, { run, callId, isOptional: true });
        if (server.problem) throw new Problem(server.problem);
        return await this.#checkAndWait(run, server, pick(paths, originals), waits.get(server));
      } catch (error) {
        if (error instanceof Refusal || run.signal.aborted) return [];
        return this.#reportFailure(run, launch, getErrorMessage(error));
      }
    });
    return (await Promise.all(groups)).flat();
  }

  /** Reports the diagnostics that have arrived since their edits returned. */
  async reportLate(run: Run): Promise<string[]> {
    const lines: string[] = [];
    for (const [server, check] of [...(this.#open.get(run) ?? [])]) {
      if (!(await this.#isCurrent(run, check))) this.#begin(run, server, new Map());
      else if (check.outcome) lines.push(...(await this.#report(run, server, check, "from earlier edits")));
    }
    return lines;
  }

  /** Reports what is pending before a run stops, after a last wait. Only the user hears of a failed or slow server. */
  async reportBeforeStop(run: Run): Promise<string[]> {
    const bounded = AbortSignal.any([run.signal, AbortSignal.timeout(LAST_WAIT_MILLISECONDS)]);
    const lines: string[] = [];
    for (const [server, earlier] of [...(this.#open.get(run) ?? [])]) {
      const check = (await this.#isCurrent(run, earlier)) ? earlier : this.#begin(run, server, new Map());
      if (!this.#overdue.has(server)) await unlessAborted(check.done, bounded).catch(() => {});
      run.signal.throwIfAborted();
      if (check.outcome) {
        const said = await this.#report(run, server, check, "from your edits");
        if (Array.isArray(check.outcome)) lines.push(...said);
      } else if (!this.#overdue.has(server)) {
        this.#overdue.add(server);
        const text = `The ${server.launch.definition.name} language server has not checked the last edits.`;
        run.session.append("warning.raised", { text });
      }
    }
    return lines;
  }

  /** Frees the server for a call that the model is waiting on. Its check begins again after that call. */
  interrupt(run: Run, server: LanguageServer): void {
    const check = this.#open.get(run)?.get(server);
    if (!check?.outcome) check?.stop.abort();
  }

  /** Stops checking these files, since the model has been given all their diagnostics. */
  forget(run: Run, server: LanguageServer, paths: string[]): void {
    const check = this.#open.get(run)?.get(server);
    for (const path of paths) if (check?.originals.delete(path)) check.stop.abort();
    if (check?.originals.size === 0) this.#open.get(run)?.delete(server);
  }

  end(run: Run): void {
    for (const { stop } of this.#open.get(run)?.values() ?? []) stop.abort();
    this.#open.delete(run);
  }

  async #checkAndWait(run: Run, server: LanguageServer, originals: Originals, left?: number): Promise<string[]> {
    const earlier = this.#open.get(run)?.get(server);
    const isBehind = earlier !== undefined && !earlier.outcome;
    const wait = left ?? WAIT_MILLISECONDS[isBehind && !server.hasDiagnosed ? "mute" : server.isCold ? "cold" : "warm"];
    const check = this.#begin(run, server, originals);
    await unlessAborted(check.done, AbortSignal.any([run.signal, AbortSignal.timeout(wait)])).catch(() => {});
    if (check.outcome) return this.#report(run, server, check, "from this change");
    if (isBehind) return [];
    const { name } = server.launch.definition;
    return [`[Diagnostics from the ${name} language server are pending. lsp_diagnostics waits for them.]`];
  }

  /** Starts a check, which takes over the files that an earlier one has not reported. */
  #begin(run: Run, server: LanguageServer, more: Originals): Check {
    const checks = this.#open.getOrInsert(run, new Map());
    const earlier = checks.get(server);
    earlier?.stop.abort();
    const originals = new Map([...more, ...(earlier?.originals ?? [])].slice(0, 2 * MAX_FILES));
    const stop = new AbortController();
    const limit = AbortSignal.timeout(LIMIT_SECONDS * 1000);
    const work = (handle: ServerHandle): Promise<FileDiagnostics[]> => findNewDiagnostics(handle, new Map(originals));
    const tooSlow = `The ${server.launch.definition.name} language server gave no diagnostics in ${LIMIT_SECONDS} s.`;
    const done = server
      .use(this.#pool.createView(run), AbortSignal.any([stop.signal, limit]), work, [...originals.keys()])
      .catch((error): Error => (limit.aborted ? new Problem(tooSlow) : error))
      .then((outcome) => {
        if (!stop.signal.aborted) check.outcome = outcome;
      });
    const check: Check = { originals, stop, done };
    checks.set(server, check);
    return check;
  }

  async #isCurrent(run: Run, { outcome, stop }: Check): Promise<boolean> {
    const view = this.#pool.createView(run);
    for (const { path, text } of Array.isArray(outcome) ? outcome : []) {
      if ((await view.readText(path))?.content !== text.content) return false;
    }
    return !stop.signal.aborted;
  }

  async #report(run: Run, server: LanguageServer, { outcome = [] }: Check, origin: string): Promise<string[]> {
    this.#open.get(run)?.delete(server);
    if (!Array.isArray(outcome)) return this.#reportFailure(run, server.launch, getErrorMessage(outcome));
    this.#overdue.delete(server);
    this.#reportedFailures.delete(server.launch.key);
    const lines = await formatDiagnostics(outcome, this.#pool, run, MAX_SHOWN);
    return lines.length > 0 ? [`New diagnostics ${origin}:`, ...lines] : [];
  }

  #reportFailure({ session }: Run, launch: LspLaunch, text: string): string[] {
    if (this.#reportedFailures.get(launch.key) === text) return [];
    this.#reportedFailures.set(launch.key, text);
    session.append("warning.raised", { text: `${text}\n${WHERE_TO_LOOK}` });
    return [`[Edits go unchecked; lsp_restart may help. ${text}]`];
  }
}

function pick(paths: string[], originals: Originals): Originals {
  return new Map(paths.map((path) => [path, originals.get(path)]));
}

/** Diagnoses the old texts and their neighbours. What the server has already said of them is not asked again. */
async function diagnoseBaseline(handle: ServerHandle, originals: Originals): Promise<Diagnosed> {
  const { documents, view, signal } = handle;
  const existing = [...originals.keys()].filter((path) => originals.get(path));
  const neighbours = listNeighbours(handle, originals);
  // The old texts go first: the disk may have the new ones by the time that the server checks a neighbour.
  for (const path of [...existing, ...neighbours]) {
    const text = originals.get(path) ?? (await view.readText(path));
    if (text) await documents.sync(path, text, signal);
  }
  await handle.waitForIndexing();
  await documents.refresh([...existing, ...neighbours], signal);
  const own = await diagnoseWithin(handle, existing, TIMEOUT_MILLISECONDS.originals);
  return new Map([...own, ...(await diagnoseWithin(handle, neighbours, TIMEOUT_MILLISECONDS.neighbours))]);
}

/** Shows the server the old texts and then the new, so that no record of earlier diagnostics can be out of date. */
async function findNewDiagnostics(handle: ServerHandle, originals: Originals): Promise<FileDiagnostics[]> {
  const { documents, view, signal } = handle;
  const before = await diagnoseBaseline(handle, originals);
  const neighbours = [...before.keys()].filter((path) => !originals.has(path) && before.get(path));

  const edited: string[] = [];
  for (const path of originals.keys()) {
    const text = await view.readText(path);
    if (!text || !originals.get(path)) documents.markAllStale();
    if (text) {
      await documents.sync(path, text, signal);
      edited.push(path);
      if (!view.staged.includes(path)) documents.notifySaved(path);
    } else documents.close(path);
  }

  await documents.refresh([...edited, ...neighbours], signal);
  const own = await Promise.all(edited.map(async (path) => [path, await documents.diagnose(path, signal)] as const));
  const others = await diagnoseWithin(handle, neighbours, TIMEOUT_MILLISECONDS.neighbours);
  return [...own, ...others].flatMap(([path, diagnostics]) => {
    const text = documents.getText(path);
    if (!text || !diagnostics) return [];
    const old = originals.has(path) ? originals.get(path) : text;
    const earlier = { text: old ?? new DocumentText(""), diagnostics: old ? before.get(path) : [] };
    return findIntroduced(earlier, { path, text, diagnostics });
  });
}

/** Lists the files that the model has last read, and then those that the server has last been asked about. */
function listNeighbours({ documents, view, serves }: ServerHandle, originals: Originals): string[] {
  const latestFirst = new Set([...documents.paths, ...view.seen].reverse());
  const isNeighbour = (path: string): boolean => !originals.has(path) && serves(path) && view.canRead({ path });
  return [...latestFirst].filter(isNeighbour).slice(0, MAX_NEIGHBOURS);
}

async function diagnoseWithin({ documents, signal }: ServerHandle, paths: string[], ms: number): Promise<Diagnosed> {
  const bounded = AbortSignal.any([signal, AbortSignal.timeout(ms)]);
  const open = paths.filter((path) => documents.getText(path));
  const all = await Promise.all(open.map((path) => documents.diagnose(path, bounded).catch(() => undefined)));
  signal.throwIfAborted();
  return new Map(open.map((path, index) => [path, all[index]]));
}

export function getSeverity({ severity }: Diagnostic): number {
  return severity ?? SEVERITY.error;
}

/**
 * Finds the errors and warnings of `after` that `before` lacks. An old one may have moved with its line, or anywhere
 * within the lines that replaced its own. If the old ones are unknown, all on changed lines count as new.
 */
export function findIntroduced(before: Baseline, after: FileDiagnostics): FileDiagnostics {
  const [oldLabels, newLabels] = labelLines(before.text.content, after.text.content);
  const getLabel = (labels: string[], text: DocumentText, { range }: Diagnostic): string =>
    labels[text.toLineNumber(range.start) - 1] ?? "changed end";
  const toKey = (label: string, diagnostic: Diagnostic): string =>
    JSON.stringify([label, getSeverity(diagnostic), diagnostic.code, diagnostic.message]);

  const known = isEcho(before, after) ? undefined : before.diagnostics;
  const old = Map.groupBy(known ?? [], (each) => toKey(getLabel(oldLabels, before.text, each), each));
  const diagnostics = after.diagnostics.filter((each) => {
    const label = getLabel(newLabels, after.text, each);
    const isNew = known ? !old.get(toKey(label, each))?.pop() : label.startsWith("changed");
    return isNew && getSeverity(each) <= SEVERITY.warning;
  });
  return { ...after, diagnostics };
}

/** A server that reads the disk gives the new text's diagnostics for the old one too, where they mark other words. */
function isEcho(before: Baseline, { text, diagnostics }: FileDiagnostics): boolean {
  const marksOtherWords = ({ range }: Diagnostic): boolean => before.text.slice(range) !== text.slice(range);
  return Bun.deepEquals(before.diagnostics, diagnostics) && diagnostics.some(marksOtherWords);
}

/** Labels each line of the two texts. A kept line has the same label in both, and a hunk's lines share one. */
function labelLines(before: string, after: string): [string[], string[]] {
  const [old, fresh]: [string[], string[]] = [[], []];
  let kept = 0;
  for (const { value, added, removed } of diffByLine(before, after)) {
    for (const _ of value.replace(/\n$/, "").split("\n")) {
      const name = added || removed ? `changed ${kept}` : `kept ${kept++}`;
      if (!added) old.push(name);
      if (!removed) fresh.push(name);
    }
  }
  return [old, fresh];
}

/** Formats one line for each diagnostic, errors first. */
export async function formatDiagnostics(
  all: FileDiagnostics[],
  pool: ServerPool,
  run: Run,
  most: number,
): Promise<string[]> {
  const rows = all.flatMap(({ path, text, diagnostics }) =>
    diagnostics
      .map((diagnostic) => ({ path, text, diagnostic, line: text.toLineNumber(diagnostic.range.start) }))
      .sort((a, b) => a.line - b.line),
  );
  if (rows.length === 0) return [];
  const view = pool.createView(run);
  const filetypes = pool
    .groupByServer(all.map(({ path }) => path))
    .flatMap(({ launch }) => launch.definition.filetypes);
  const redactor = await view.createRedactor(filetypes, run.signal);
  rows.sort((a, b) => getSeverity(a.diagnostic) - getSeverity(b.diagnostic));
  const lines = rows.slice(0, most).map(({ path, text, diagnostic, line }) => {
    const { message, code } = diagnostic;
    const words = redactor.redact(typeof message === "string" ? message : message.value, text.content);
    const said = view.quote(words, MESSAGE_CHARACTERS).replace(/\s*\n\s*/g, " ");
    return `${view.workspace.show(path)}:${line}: ${SEVERITIES[getSeverity(diagnostic)]}: ${said}${code ? ` [${code}]` : ""}`;
  });
  return rows.length > most ? [...lines, `[${plural(rows.length - most, "more diagnostic")}.]`] : lines;
}
