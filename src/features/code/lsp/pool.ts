// Holds the language servers of one tree. It gets each start authorized, limits how many run, and reports their status.
import { dirname } from "node:path";
import { type AgentRuntime, createCallState, findReadOnlyMode, findRootRun, type Run } from "../../../agent/index.ts";
import type { ExecEffect } from "../../../core/effect.ts";
import { Problem, Refusal } from "../../../core/errors.ts";
import type { View } from "../../../core/events.ts";
import { createQueue, unlessAborted } from "../../../core/waiting.ts";
import { describeEffect } from "../../../policy/grants.ts";
import { FileView } from "./file-view.ts";
import { getFiletype, type LspLaunch, type ServerDefinition, ServerRegistry } from "./registry.ts";
import type { LanguageServer } from "./server.ts";
import { autoLspSetting } from "./settings.ts";

export const MAX_SERVERS = 8;

/** Policy gets this name, which no real tool has, since approval of a tool is not approval to run a program. */
const POLICY_TOOL_NAME = "language server";

/** This view holds who last refused each server, by the description of its start. */
const refusals: View<Map<string, string>> = {
  name: "languageServerRefusals",
  initial: () => new Map(),
  on: {
    "permission.decided": (refusers, { tool, decisions }) => {
      for (const { action, allowed, by } of tool === POLICY_TOOL_NAME ? decisions : []) {
        if (allowed) refusers.delete(action);
        else refusers.set(action, by);
      }
    },
  },
};

export interface ServerGroup {
  launch: LspLaunch;
  paths: string[];
}

/** This is the call that needs a server. */
export interface ServerCaller {
  run: Run;
  callId: string;
  /** The call does its job without the server too. */
  isOptional?: boolean;
  /** The call goes without the server rather than ask for approval. */
  isSilent?: boolean;
  /** The call asks for approval again after a refusal. */
  asksAgain?: boolean;
}

export interface LspServerStatus {
  name: string;
  origin: ServerDefinition["origin"];
  state: LanguageServer["state"] | "unavailable";
  /** This is the program, without its arguments. */
  command: string | null;
  root: string | null;
  filetypes: string[];
  /** Starting the server is put to policy. */
  needs_approval: boolean;
  problem: string | null;
}

export interface LspStatus {
  source: "config" | "live";
  auto_lsp: boolean;
  /** This says why no server is used at all. */
  disabled: string | null;
  servers: LspServerStatus[];
}

export class ServerPool {
  readonly agent: AgentRuntime;
  readonly registry: ServerRegistry;
  /** The most recently used server comes last. */
  readonly #servers = new Map<string, LanguageServer>();
  /** Servers start one at a time, so that calls that run together ask for approval once. */
  readonly #enqueue = createQueue();
  #isClosed = false;

  constructor(agent: AgentRuntime) {
    this.agent = agent;
    this.registry = new ServerRegistry(agent);
  }

  get servers(): LanguageServer[] {
    return [...this.#servers.values()];
  }

  createView({ session }: Run): FileView {
    return new FileView(this.agent, session);
  }

  /** Gives the server, and starts it if allowed. A failed one starts again only for a call that cannot do without. */
  async acquire(launch: LspLaunch, caller: ServerCaller): Promise<LanguageServer> {
    const { key } = launch;
    const admit = async (): Promise<LanguageServer> => {
      const known = this.#servers.get(key);
      if (known?.state === "running" || (known?.state === "failed" && caller.isOptional)) return known;
      if (!launch.path) throw new Problem(describeNotInstalled(launch));
      caller.run.signal.throwIfAborted();
      await authorizeStart(this.agent, launch, caller, known !== undefined);
      const server = known ?? new (await import("./server.ts")).LanguageServer(launch, this.agent);
      const running = this.servers.filter(({ state }) => state === "running");
      if (running.length >= MAX_SERVERS) await running[0]?.stop();
      if (this.#isClosed) throw new Problem("bmo is closing.");
      this.#servers.set(key, server);
      server.start();
      return server;
    };
    const isRunning = this.#servers.get(key)?.state === "running";
    const admitted = isRunning ? admit() : this.#enqueue(admit);
    const server = await unlessAborted(admitted, caller.run.signal);
    this.#servers.delete(key);
    this.#servers.set(key, server);
    return server;
  }

  /** Groups files by their server, and leaves out those that have none. */
  groupByServer(paths: string[]): ServerGroup[] {
    const launches = new Map<string, LspLaunch | undefined>();
    const groups = new Map<string, ServerGroup>();
    for (const path of paths) {
      const kind = `${getFiletype(path)} ${dirname(path)}`;
      const launch = launches.getOrInsertComputed(kind, () => this.registry.findLaunch(path));
      if (launch) groups.getOrInsert(launch.key, { launch, paths: [] }).paths.push(path);
    }
    return [...groups.values()];
  }

  /** Lists the workspace's files that some server might take, shallow ones first. */
  async listSourceFiles(view: FileView, signal: AbortSignal): Promise<string[]> {
    const patterns = this.registry.definitions.flatMap(({ filetypes }) => filetypes.map((filetype) => `*.${filetype}`));
    const { root, files } = view.workspace;
    const { hits } = await files.search({ path: root, glob: `{${patterns.join(",")}}` }, signal);
    const paths = hits.map(({ path }) => path).filter((path) => view.canRead({ path }));
    const getDepth = (path: string): number => path.split(/[\\/]/).length;
    return paths.sort().sort((a, b) => getDepth(a) - getDepth(b));
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.all(this.servers.map((server) => server.stop()));
  }
}

function describeNotInstalled({ definition, program }: LspLaunch): string {
  const { name, origin, programs } = definition;
  const advice = origin === "detected" ? "Install one to use it." : `Install it, or correct lsp.${name}.command.`;
  const commands = origin === "detected" ? programs.map(({ command }) => command).join(", ") : program.command;
  return `The ${name} language server was not found (${commands}). ${advice}`;
}

/**
 * Throws a `Refusal` unless the server may start. An optional call does not go to the gate if it could only be refused,
 * because a refusal there would spoil the run's result.
 */
async function authorizeStart(
  { rules, mask }: AgentRuntime,
  launch: LspLaunch,
  caller: ServerCaller,
  isRestart: boolean,
): Promise<void> {
  const { run, callId, isOptional, isSilent, asksAgain } = caller;
  const { name } = launch.definition;
  const text = mask.text(`${launch.argv.join(" ")} as a language server`);
  const exec: ExecEffect = { kind: "exec", argv: launch.argv, text, readOnly: false };
  const { outcome, rule } = run.gate.preview(POLICY_TOOL_NAME, exec);
  if (!launch.needsApproval && outcome !== "deny") return;

  const mode = findReadOnlyMode(run);
  if (mode && launch.needsApproval) {
    throw new Refusal(
      `The ${name} language server can run the project's code, so ${mode} mode does not start it. Use search and view.`,
    );
  }
  if (isRestart) return;
  if (outcome !== "allow") {
    const refuser = findRootRun(run).session.fold(refusals).get(describeEffect(exec, rules.root));
    if (isOptional && (outcome === "deny" || !run.isAttended || isSilent || refuser)) throw new Refusal(rule);
    if (refuser === "user" && !asksAgain) {
      throw new Problem(`The user chose not to start the ${name} language server. Use search and view.`);
    }
  }
  await run.gate.authorize(createCallState({ callId, tool: POLICY_TOOL_NAME, subject: name, isOptional }), [exec]);
}

/** Lists the servers that have run, the configured ones, and those that the working folder's markers call for. */
export function readLspStatus(pool: ServerPool, disabled: string | undefined): LspStatus {
  const { config, workspace, mask } = pool.agent;
  const servers = pool.registry.definitions.flatMap((definition) => {
    const { name, origin, filetypes } = definition;
    const toRow = (launch: LspLaunch | undefined, state: LspServerStatus["state"], problem?: string) => ({
      name,
      origin,
      state,
      command: launch?.argv[0] ? mask.text(launch.argv[0]) : null,
      root: launch?.root ?? null,
      filetypes,
      needs_approval: launch?.needsApproval ?? origin !== "global",
      problem: problem ? mask.text(problem) : null,
    });
    const started = pool.servers.filter(({ launch }) => launch.definition === definition);
    if (started.length > 0) return started.map(({ launch, state, problem }) => toRow(launch, state, problem));
    const launch = pool.registry.findLaunchIn(workspace.cwd, definition);
    if (!launch && origin === "detected") return [];
    const obstacle = findObstacle(definition, launch);
    return [toRow(launch, obstacle ? "unavailable" : "stopped", obstacle)];
  });
  return {
    source: pool.servers.length > 0 ? "live" : "config",
    auto_lsp: autoLspSetting.read(config),
    disabled: disabled ?? null,
    servers: disabled ? [] : servers,
  };
}

function findObstacle(
  { name, programs, filetypes, markers }: ServerDefinition,
  launch?: LspLaunch,
): string | undefined {
  if (programs.length === 0) return `Set lsp.${name}.command.`;
  if (filetypes.length === 0) return `Set lsp.${name}.filetypes.`;
  if (!launch) return `It serves only folders that have one of ${markers.join(", ")}, and this one has none.`;
  return launch.path ? undefined : describeNotInstalled(launch);
}
