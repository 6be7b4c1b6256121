import type { Run } from "../../../agent/index.ts";
import { getErrorMessage, Problem, Refusal } from "../../../core/errors.ts";
import { unlessAborted } from "../../../core/waiting.ts";
import { baseline, compare, type Originals } from "./compare.ts";
import { describeFindings, type Findings } from "./findings.ts";
import { type Hub, keyOf } from "./hub.ts";
import type { Launch } from "./roster.ts";
import type { Server, Turn } from "./server.ts";

/** How long an edit waits for a server that has just started, is up, or has let an edit pass and never spoken. */
const WAIT_MILLISECONDS = { cold: 5000, warm: 2000, mute: 300 };
/** How long a run that would end waits for what is pending. */
const LAST_WAIT_MILLISECONDS = 10_000;
/** After this a check is given up. */
const LIMIT_MILLISECONDS = 30_000;
const MOST_FILES = 20;
const MOST_SHOWN = 20;
const WHERE_TO_LOOK = "`bmo config show-lsp` shows each server and its program.";

/** An edit that is about to be made. */
export interface Edit {
  callId: string;
  originals: Originals;
  /** What is left of its wait for each server that was shown the files beforehand. */
  waits: Map<Server, number>;
}

/** The comparison of files as they are with what they were when the model last heard of them. */
interface Check {
  originals: Originals;
  stop: AbortController;
  done: Promise<void>;
  outcome?: Findings[] | Error;
}

/** Tells a run what its edits have introduced: in their own results if the server is quick, and otherwise in later ones. */
export class Checks {
  readonly #hub: Hub;
  readonly #open = new Map<Run, Map<Server, Check>>();
  /** The troubles that have been told once, which is enough. */
  readonly #told = new Map<string, string>();
  /** Those that a run has ended without. No other run waits for one until it has finished a check. */
  readonly #overdue = new WeakSet<Server>();

  constructor(hub: Hub) {
    this.#hub = hub;
  }

  /** A server that diagnoses what is on disk can tell of the old texts only now. No question holds the edit up. */
  async beforeEdit(run: Run, callId: string, paths: string[]): Promise<Edit> {
    const sight = this.#hub.sightOf(run);
    const served = this.#hub.byServer(paths).flatMap((group) => group.paths);
    const wanted = served.filter((path) => sight.isOpenToRead({ path })).slice(0, MOST_FILES);
    const originals = new Map(await Promise.all(wanted.map(async (path) => [path, await sight.textOf(path)] as const)));
    const waits = new Map<Server, number>();
    const groups = this.#hub.byServer(wanted).map(async ({ launch, paths }) => {
      const server = await this.#hub.serverFor(launch, { run, callId, isOptional: true, isSilent: true });
      if (this.#open.get(run)?.has(server)) return;
      const wait = WAIT_MILLISECONDS[server.isCold ? "cold" : "warm"];
      const deadline = performance.now() + wait;
      const patience = AbortSignal.any([run.signal, AbortSignal.timeout(wait / 2)]);
      await server.use(sight, patience, (turn) => baseline(turn, only(paths, originals))).catch(() => {});
      waits.set(server, Math.max(wait / 2, Math.round(deadline - performance.now())));
    });
    await Promise.allSettled(groups);
    return { callId, originals, waits };
  }

  async afterEdit(run: Run, { callId, originals, waits }: Edit): Promise<string[]> {
    const groups = this.#hub.byServer([...originals.keys()]).map(async ({ launch, paths }) => {
      try {
        const server = await this.#hub.serverFor(launch, { run, callId, isOptional: true });
        if (server.problem) throw new Problem(server.problem);
        return await this.#await(run, server, only(paths, originals), waits.get(server));
      } catch (error) {
        return error instanceof Refusal || run.signal.aborted ? [] : this.#trouble(run, launch, getErrorMessage(error));
      }
    });
    return (await Promise.all(groups)).flat();
  }

  /** What has arrived since the edits that it is about returned. */
  async late(run: Run): Promise<string[]> {
    const lines: string[] = [];
    for (const [server, check] of [...(this.#open.get(run) ?? [])]) {
      if (!(await this.#isCurrent(run, check))) this.#begin(run, server, new Map());
      else if (check.outcome) lines.push(...(await this.#conclude(run, server, check, "from earlier edits")));
    }
    return lines;
  }

  /** The same for a model that would stop, after a last wait. Only the user hears of a server that fails or is slow. */
  async last(run: Run): Promise<string[]> {
    const patience = AbortSignal.any([run.signal, AbortSignal.timeout(LAST_WAIT_MILLISECONDS)]);
    const lines: string[] = [];
    for (const [server, earlier] of [...(this.#open.get(run) ?? [])]) {
      const check = (await this.#isCurrent(run, earlier)) ? earlier : this.#begin(run, server, new Map());
      if (!this.#overdue.has(server)) await unlessAborted(check.done, patience).catch(() => {});
      run.signal.throwIfAborted();
      if (check.outcome) {
        const said = await this.#conclude(run, server, check, "from your edits");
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
  giveWay(run: Run, server: Server): void {
    const check = this.#open.get(run)?.get(server);
    if (!check?.outcome) check?.stop.abort();
  }

  /** The model has been given all the diagnostics of these files. */
  forget(run: Run, server: Server, paths: string[]): void {
    const check = this.#open.get(run)?.get(server);
    for (const path of paths) if (check?.originals.delete(path)) check.stop.abort();
    if (check?.originals.size === 0) this.#open.get(run)?.delete(server);
  }

  end(run: Run): void {
    for (const { stop } of this.#open.get(run)?.values() ?? []) stop.abort();
    this.#open.delete(run);
  }

  async #await(run: Run, server: Server, originals: Originals, left?: number): Promise<string[]> {
    const earlier = this.#open.get(run)?.get(server);
    const isBehind = earlier !== undefined && !earlier.outcome;
    const wait = left ?? WAIT_MILLISECONDS[isBehind && !server.hasDiagnosed ? "mute" : server.isCold ? "cold" : "warm"];
    const check = this.#begin(run, server, originals);
    await unlessAborted(check.done, AbortSignal.any([run.signal, AbortSignal.timeout(wait)])).catch(() => {});
    if (check.outcome) return this.#conclude(run, server, check, "from this change");
    const { name } = server.launch.definition;
    return isBehind
      ? []
      : [`[Diagnostics from the ${name} language server are pending. lsp_diagnostics waits for them.]`];
  }

  /** Takes over what an earlier check has not reported. */
  #begin(run: Run, server: Server, more: Originals): Check {
    const checks = this.#open.getOrInsert(run, new Map());
    const earlier = checks.get(server);
    earlier?.stop.abort();
    const originals = new Map([...more, ...(earlier?.originals ?? [])].slice(0, 2 * MOST_FILES));
    const stop = new AbortController();
    const limit = AbortSignal.timeout(LIMIT_MILLISECONDS);
    const work = (turn: Turn): Promise<Findings[]> => compare(turn, new Map(originals));
    const done = server
      .use(this.#hub.sightOf(run), AbortSignal.any([stop.signal, limit]), work, [...originals.keys()])
      .catch((error): Error => (limit.aborted ? new Problem(silence(server)) : error))
      .then((outcome) => {
        if (!stop.signal.aborted) check.outcome = outcome;
      });
    const check: Check = { originals, stop, done };
    checks.set(server, check);
    return check;
  }

  async #isCurrent(run: Run, { outcome, stop }: Check): Promise<boolean> {
    const sight = this.#hub.sightOf(run);
    for (const { path, text } of Array.isArray(outcome) ? outcome : []) {
      if ((await sight.textOf(path))?.content !== text.content) return false;
    }
    return !stop.signal.aborted;
  }

  async #conclude(run: Run, server: Server, { outcome = [] }: Check, origin: string): Promise<string[]> {
    this.#open.get(run)?.delete(server);
    if (!Array.isArray(outcome)) return this.#trouble(run, server.launch, getErrorMessage(outcome));
    this.#overdue.delete(server);
    this.#told.delete(keyOf(server.launch));
    const lines = await describeFindings(outcome, this.#hub, run, MOST_SHOWN);
    return lines.length > 0 ? [`New diagnostics ${origin}:`, ...lines] : [];
  }

  #trouble({ session }: Run, launch: Launch, text: string): string[] {
    if (this.#told.get(keyOf(launch)) === text) return [];
    this.#told.set(keyOf(launch), text);
    session.append("warning.raised", { text: `${text}\n${WHERE_TO_LOOK}` });
    return [`[Edits go unchecked; lsp_restart may help. ${text}]`];
  }
}

function only(paths: string[], originals: Originals): Originals {
  return new Map(paths.map((path) => [path, originals.get(path)]));
}

function silence({ launch }: Server): string {
  return `The ${launch.definition.name} language server gave no diagnostics in ${LIMIT_MILLISECONDS / 1000} s.`;
}
