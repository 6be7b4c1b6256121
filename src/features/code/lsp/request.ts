// An `LspRequest` is one tool call's access to the language servers, with policy and time limits applied.
import type { ServerCapabilities } from "vscode-languageserver-protocol";
import type { AgentRuntime, Call } from "../../../agent/index.ts";
import { getErrorMessage, Problem } from "../../../core/errors.ts";
import { isWithin } from "../../../core/paths.ts";
import { explainMissingFile } from "../../../workspace/read.ts";
import { locateLoosely } from "../../../workspace/workspace.ts";
import { EditChecker } from "./edit-checker.ts";
import type { FileView, SourceFile } from "./file-view.ts";
import { type ServerCaller, ServerPool } from "./pool.ts";
import { getFiletype, type LspLaunch } from "./registry.ts";
import type { LanguageServer, ServerHandle } from "./server.ts";

const ANSWER_SECONDS = 25;

/** These parts of the feature are loaded on first need. */
export interface LspService {
  pool: ServerPool;
  checker: EditChecker;
}

export function openLspService(agent: AgentRuntime): LspService {
  const pool = new ServerPool(agent);
  return { pool, checker: new EditChecker(pool) };
}

export class ServerTimeout extends Problem {}

export class LspRequest {
  readonly pool: ServerPool;
  readonly checker: EditChecker;
  readonly call: Call;
  readonly caller: ServerCaller;
  readonly view: FileView;

  constructor({ pool, checker }: LspService, call: Call, tool: string) {
    if (!call.run) throw new Problem(`${tool} works only in a run.`);
    this.pool = pool;
    this.checker = checker;
    this.call = call;
    this.caller = { run: call.run, callId: call.id };
    this.view = pool.createView(this.caller.run);
  }

  /** Reads the file that the model named, if policy allows, and finds the server for it. */
  async openFile(name: string): Promise<{ source: SourceFile; launch: LspLaunch }> {
    const { workspace } = this.view;
    const place = await locateLoosely(workspace, name);
    const shown = workspace.show(place.path);
    if (!isWithin(workspace.root, place.path)) {
      throw new Problem(`${shown} is outside the workspace, which is all that language servers are asked about.`);
    }
    await this.call.authorize([{ kind: "read", ...place }]);
    if (this.view.isConcealed(place)) throw new Problem(`${shown} is secret, so no language server is given it.`);
    const source = await this.view.read(place.path);
    if (!source) throw await explainMissingFile(workspace, place.path);
    const launch = this.pool.registry.findLaunch(place.path);
    if (launch) return { source, launch };
    const wanted = this.pool.registry.definitions.findLast(({ filetypes }) => filetypes.includes(getFiletype(shown)));
    const needs =
      wanted &&
      ` One needs ${formatAlternatives(wanted.programs.map(({ command }) => command))} installed, and ${formatAlternatives(wanted.markers)} at or above the file.`;
    throw new Problem(
      `There is no language server for ${shown}.${needs ?? ""} Use search, or the project's own checks.`,
    );
  }

  /** Has `work` done by a server that has loaded the project of `file`. */
  async withServer<Result>(
    launch: LspLaunch,
    file: string,
    work: (handle: ServerHandle) => Promise<Result>,
  ): Promise<Result> {
    const server = await this.pool.acquire(launch, this.caller);
    return this.use(server, ANSWER_SECONDS, async (handle) => {
      if (await handle.open(file)) await handle.documents.waitUntilLoaded(file, handle.signal);
      await handle.waitForIndexing();
      return work(handle);
    });
  }

  async use<Result>(
    server: LanguageServer,
    seconds: number,
    work: (handle: ServerHandle) => Promise<Result>,
  ): Promise<Result> {
    this.checker.interrupt(this.caller.run, server);
    const limit = AbortSignal.timeout(seconds * 1000);
    return server.use(this.view, AbortSignal.any([this.call.signal, limit]), work).catch((error) => {
      if (!limit.aborted) throw error;
      const { name } = server.launch.definition;
      throw new ServerTimeout(
        `The ${name} language server gave no answer in ${seconds} s. Try again, or call lsp_restart.`,
      );
    });
  }
}

function formatAlternatives(names: string[]): string {
  return new Intl.ListFormat("en-GB", { type: "disjunction" }).format(names);
}

export function requireCapability(
  { name, connection }: ServerHandle,
  capability: keyof ServerCapabilities,
  what: string,
): void {
  if (!connection.capabilities[capability])
    throw new Problem(`The ${name} language server cannot ${what}. Use search.`);
}

/** Gives a caveat for an answer, if the server is still indexing. */
export function listCaveats({ name, isIndexing }: ServerHandle): string[] {
  return isIndexing ? [`[The ${name} language server is still indexing, so this may be incomplete.]`] : [];
}

/** Waits for several servers. One that fails is replaced by a note, unless all of them fail. */
export async function gatherAnswers<Answer>(
  answers: Promise<Answer>[],
  fromNote: (note: string) => Answer,
): Promise<Answer[]> {
  const outcomes = await Promise.allSettled(answers);
  if (outcomes.every(({ status }) => status === "rejected")) throw (outcomes[0] as PromiseRejectedResult).reason;
  return outcomes.map((each) =>
    each.status === "fulfilled" ? each.value : fromNote(`[${getErrorMessage(each.reason)}]`),
  );
}
