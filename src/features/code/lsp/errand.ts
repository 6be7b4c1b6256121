import type { ServerCapabilities } from "vscode-languageserver-protocol";
import type { AgentRuntime, Call, Run } from "../../../agent/index.ts";
import { Problem } from "../../../core/errors.ts";
import { isWithin } from "../../../core/paths.ts";
import { locateMeant } from "../../../workspace/names.ts";
import { missing } from "../../../workspace/read.ts";
import { Checks } from "./checks.ts";
import { Hub, type LspParts } from "./hub.ts";
import { filetypeOf } from "./known.ts";
import type { Need } from "./permission.ts";
import type { Launch } from "./roster.ts";
import type { Server, Turn } from "./server.ts";
import type { Sight, Source } from "./sight.ts";

const ANSWER_SECONDS = 25;

/** All that is loaded on first need. */
export interface Service {
  hub: Hub;
  checks: Checks;
}

export function openService(agent: AgentRuntime, parts: LspParts): Service {
  const hub = new Hub(agent, parts);
  return { hub, checks: new Checks(hub) };
}

export class Silence extends Problem {}

/** One tool call's dealings with the servers. */
export class Errand {
  readonly hub: Hub;
  readonly checks: Checks;
  readonly call: Call;
  readonly need: Need;
  readonly sight: Sight;

  constructor({ hub, checks }: Service, call: Call, tool: string) {
    if (!call.run) throw new Problem(`${tool} works only in a run.`);
    this.hub = hub;
    this.checks = checks;
    this.call = call;
    this.need = { run: call.run as Run, callId: call.id };
    this.sight = hub.sightOf(this.need.run);
  }

  /** The file that the model named, and the server for it. */
  async named(name: string): Promise<{ source: Source; launch: Launch }> {
    const { workspace } = this.sight;
    const place = await locateMeant(workspace, name);
    const shown = workspace.show(place.path);
    if (!isWithin(workspace.root, place.path)) {
      throw new Problem(`${shown} is outside the workspace, which is all that language servers are asked about.`);
    }
    await this.call.authorize([{ kind: "read", ...place }]);
    if (this.sight.conceals(place)) throw new Problem(`${shown} is secret, so no language server is given it.`);
    const source = await this.sight.read(place.path);
    if (!source) throw await missing(workspace, place.path);
    const launch = this.hub.roster.launchFor(place.path);
    if (launch) return { source, launch };
    const wanted = this.hub.roster.definitions.findLast(({ filetypes }) => filetypes.includes(filetypeOf(shown)));
    const needs =
      wanted &&
      ` One needs ${anyOf(wanted.programs.map(({ command }) => command))} installed, and ${anyOf(wanted.markers)} at or above the file.`;
    throw new Problem(
      `There is no language server for ${shown}.${needs ?? ""} Use search, or the project's own checks.`,
    );
  }

  /** Has `work` done by a server that has loaded the project of `file`. */
  async consult<Result>(launch: Launch, file: string, work: (turn: Turn) => Promise<Result>): Promise<Result> {
    const server = await this.hub.serverFor(launch, this.need);
    return this.use(server, ANSWER_SECONDS, async (turn) => {
      if (await turn.open(file)) await turn.documents.loaded(file, turn.signal);
      await turn.settle();
      return work(turn);
    });
  }

  async use<Result>(server: Server, seconds: number, work: (turn: Turn) => Promise<Result>): Promise<Result> {
    this.checks.giveWay(this.need.run, server);
    const limit = AbortSignal.timeout(seconds * 1000);
    return server.use(this.sight, AbortSignal.any([this.call.signal, limit]), work).catch((error) => {
      if (!limit.aborted) throw error;
      const { name } = server.launch.definition;
      throw new Silence(`The ${name} language server gave no answer in ${seconds} s. Try again, or call lsp_restart.`);
    });
  }
}

function anyOf(names: string[]): string {
  return new Intl.ListFormat("en-GB", { type: "disjunction" }).format(names);
}

export function requireCapability(
  { name, connection }: Turn,
  capability: keyof ServerCapabilities,
  what: string,
): void {
  if (!connection.capabilities[capability])
    throw new Problem(`The ${name} language server cannot ${what}. Use search.`);
}

/** A caveat for an answer, if the server is not done indexing. */
export function caveats({ name, isIndexing }: Turn): string[] {
  return isIndexing ? [`[The ${name} language server is still indexing, so this may be incomplete.]`] : [];
}
