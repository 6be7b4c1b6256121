import { dirname } from "node:path";
import type { AgentRuntime, Run } from "../../../agent/index.ts";
import type { LoadedConfig } from "../../../config/load.ts";
import { Problem } from "../../../core/errors.ts";
import type { Session } from "../../../core/events.ts";
import { createQueue, unlessAborted } from "../../../core/waiting.ts";
import type { Commit } from "../../../workspace/nodes.ts";
import type { Workspace } from "../../../workspace/workspace.ts";
import { filetypeOf } from "./known.ts";
import { type Need, permit } from "./permission.ts";
import { type Launch, Roster } from "./roster.ts";
import type { Server } from "./server.ts";
import { Sight } from "./sight.ts";

export const MAX_RUNNING = 8;

export interface LspParts {
  loaded: LoadedConfig;
  commandEnv: Record<string, string>;
  /** The files as a session's tools see and change them: staged, in an editor, or on the disk. */
  placeFor(session: Session): { workspace: Workspace; commit: Commit; isStaged: boolean };
}

export function keyOf({ definition, root, path }: Launch): string {
  return JSON.stringify([definition.name, root, path]);
}

/** The language servers of one tree. */
export class Hub {
  readonly agent: AgentRuntime;
  readonly parts: LspParts;
  readonly roster: Roster;
  /** The most recently used last. */
  readonly #servers = new Map<string, Server>();
  /** One at a time, so that calls that run together ask once. */
  readonly #inTurn = createQueue();
  #isClosed = false;

  constructor(agent: AgentRuntime, parts: LspParts) {
    this.agent = agent;
    this.parts = parts;
    this.roster = new Roster(parts.loaded, agent.rules, parts.commandEnv);
  }

  get servers(): Server[] {
    return [...this.#servers.values()];
  }

  sightOf({ session }: Run): Sight {
    return new Sight(this.agent, session, this.parts.placeFor(session).workspace);
  }

  /** The server, started if it may be. One that has failed is started again only for a call that cannot do without. */
  async serverFor(launch: Launch, need: Need): Promise<Server> {
    const key = keyOf(launch);
    const admit = async (): Promise<Server> => {
      const known = this.#servers.get(key);
      if (known?.state === "running" || (known?.state === "failed" && need.isOptional)) return known;
      if (!launch.path) throw new Problem(notInstalled(launch));
      need.run.signal.throwIfAborted();
      await permit(this.agent, launch, need, known !== undefined);
      const server = known ?? new (await import("./server.ts")).Server(launch, this.agent, this.parts.commandEnv);
      const running = this.servers.filter(({ state }) => state === "running");
      if (running.length >= MAX_RUNNING) await running[0]?.stop();
      if (this.#isClosed) throw new Problem("bmo is closing.");
      this.#servers.set(key, server);
      server.start();
      return server;
    };
    const isRunning = this.#servers.get(key)?.state === "running";
    const admitted = isRunning ? admit() : this.#inTurn(admit);
    const server = await unlessAborted(admitted, need.run.signal);
    this.#servers.delete(key);
    this.#servers.set(key, server);
    return server;
  }

  /** The files that have a server, under that server. */
  byServer(paths: string[]): { launch: Launch; paths: string[] }[] {
    const launches = new Map<string, Launch | undefined>();
    const groups = new Map<string, { launch: Launch; paths: string[] }>();
    for (const path of paths) {
      const kind = `${filetypeOf(path)} ${dirname(path)}`;
      const launch = launches.getOrInsertComputed(kind, () => this.roster.launchFor(path));
      if (launch) groups.getOrInsert(keyOf(launch), { launch, paths: [] }).paths.push(path);
    }
    return [...groups.values()];
  }

  /** The workspace's files that some server might take, shallow ones first. */
  async sourceFiles(sight: Sight, signal: AbortSignal): Promise<string[]> {
    const patterns = this.roster.definitions.flatMap(({ filetypes }) => filetypes.map((filetype) => `*.${filetype}`));
    const { root, files } = sight.workspace;
    const { hits } = await files.search({ path: root, glob: `{${patterns.join(",")}}` }, signal);
    const paths = hits.map(({ path }) => path).filter((path) => sight.isOpenToRead({ path }));
    const depthOf = (path: string): number => path.split(/[\\/]/).length;
    return paths.sort().sort((a, b) => depthOf(a) - depthOf(b));
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.all(this.servers.map((server) => server.stop()));
  }
}

export function notInstalled({ definition, program }: Launch): string {
  const { name, origin, programs } = definition;
  const advice = origin === "detected" ? "Install one to use it." : `Install it, or correct lsp.${name}.command.`;
  const commands = origin === "detected" ? programs.map(({ command }) => command).join(", ") : program.command;
  return `The ${name} language server was not found (${commands}). ${advice}`;
}
