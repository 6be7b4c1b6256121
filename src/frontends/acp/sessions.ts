// Opens, lists and closes sessions. Each open one has its own project, with the editor's MCP servers and buffers.
import { existsSync, statSync } from "node:fs";
import { isAbsolute } from "node:path";
import {
  type ListSessionsRequest,
  type ListSessionsResponse,
  type McpServer,
  RequestError,
} from "@agentclientprotocol/sdk";
import {
  type EditorBuffers,
  escapeVariables,
  type OpenProject,
  type Project,
  realPath,
  type SessionRow,
  type Table,
} from "../../api/index.ts";
import { getErrorMessage, Problem } from "../../core/errors.ts";
import type { ServerLaunch } from "../terminal/launch.ts";
import { badParams, type EditorConnection, hasCode, notFound, RPC_ERROR } from "./editor.ts";
import { AcpSession } from "./session.ts";

interface OpenRequest {
  cwd: string;
  mcpServers?: McpServer[];
  /** A new session has no id yet. */
  sessionId?: string;
}

const PAGE_SIZE = 100;
const READ_SECONDS = 30;
/** Some editors let the user review a write before they answer. */
const WRITE_SECONDS = 600;
/** A write that is under way when the user cancels gets this long to be confirmed, so that undo knows of it. */
const GRACE_MS = 1000;

/** Holds the sessions that the editor has open, and finds the stored ones that it could open. */
export class AcpSessions {
  readonly #openProject: OpenProject;
  readonly #launch: ServerLaunch;
  readonly #editor: EditorConnection;
  readonly #open = new Map<string, AcpSession>();

  constructor(openProject: OpenProject, launch: ServerLaunch, editor: EditorConnection) {
    this.#openProject = openProject;
    this.#launch = launch;
    this.#editor = editor;
  }

  all(): AcpSession[] {
    return [...this.#open.values()];
  }

  find(id: string): AcpSession | undefined {
    return this.#open.get(id);
  }

  get(id: string): AcpSession {
    const session = this.find(id);
    if (!session) throw notFound(`Session ${id} is not open. Use session/new or session/load.`);
    return session;
  }

  async open({ cwd, mcpServers = [], sessionId }: OpenRequest): Promise<AcpSession> {
    if (!isAbsolute(cwd) || !statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) {
      throw badParams(`cwd must be the absolute path of a folder, and ${cwd} is not.`);
    }
    const folder = sessionId === undefined ? undefined : await this.#requireStored(sessionId);
    const { options, settings } = this.#launch;
    const flags = mcpServers.length > 0 ? { ...options.flags, mcp: toMcpTable(mcpServers) } : options.flags;
    const buffers = createEditorBuffers(this.#editor, () => session);
    const project = this.#openProject({ ...options, folder: cwd, flags, buffers });
    const session: AcpSession = new AcpSession(this.#editor, project, cwd);
    try {
      if (sessionId && folder && existsSync(folder) && !project.findSession(sessionId)) {
        throw badParams(
          `Session ${sessionId} belongs to another project. Open ${folder} in the editor to go on with it.`,
        );
      }
      await session.begin({ ...settings, session: sessionId });
    } catch (error) {
      await project.close();
      throw error;
    }
    // A session that is opened again gets a fresh project, since its config and servers may have changed.
    const replaced = this.find(session.id);
    this.#open.set(session.id, session);
    await replaced?.close();
    return session;
  }

  async list({ cwd, cursor }: ListSessionsRequest): Promise<ListSessionsResponse> {
    if (cursor && !/^\d+$/.test(cursor)) throw badParams("That cursor is not one that session/list gave.");
    const folder = cwd && realPath(cwd);
    const rows = (await this.#withRecords(listStored))
      .filter((row) => row.opened_by === null && (!folder || row.folder === folder))
      .sort((a, b) => b.last_run_at - a.last_run_at);
    const start = Number(cursor ?? 0);
    const sessions = rows.slice(start, start + PAGE_SIZE).map((row) => ({
      sessionId: row.id,
      cwd: cwd || row.folder,
      title: row.title,
      updatedAt: new Date(row.last_run_at).toISOString(),
    }));
    return { sessions, nextCursor: start + PAGE_SIZE < rows.length ? String(start + PAGE_SIZE) : undefined };
  }

  async rename(id: string, title: string): Promise<{ title: string }> {
    await this.#requireStored(id);
    const row = await this.#withRecords((project) =>
      project.invoke(project.operation("renameSession"), { title }, { session: id }),
    );
    this.find(id)?.showTitle();
    return { title: row.title ?? title };
  }

  async close(id: string): Promise<void> {
    const session = this.find(id);
    this.#open.delete(id);
    await session?.close();
  }

  async delete(id: string): Promise<void> {
    await this.close(id);
    await this.#withRecords(async (project) => {
      if (await findStored(project, id)) await project.invoke(project.operation("deleteSession"), { id });
    });
  }

  async closeAll(): Promise<void> {
    await Promise.all(this.all().map(({ id }) => this.close(id)));
  }

  /** Stores the session if it is only open, and returns its folder. It throws if there is no such session. */
  async #requireStored(id: string): Promise<string> {
    const row = await this.#withRecords((project) => findStored(project, id));
    if (row) return row.folder;
    const session = this.find(id);
    if (!session) throw notFound(`There is no session ${id}. See session/list.`);
    await session.project.storeSession(id);
    return session.project.cwd;
  }

  /** Lends `work` a project that reads the records of every folder, and needs neither a config nor a provider. */
  async #withRecords<Result>(work: (project: Project) => Promise<Result>): Promise<Result> {
    const project = this.#openProject({ ...this.#launch.options, withoutConfig: true });
    try {
      return await work(project);
    } finally {
      await project.close();
    }
  }
}

/** Lists the stored sessions of every folder. */
function listStored(project: Project): Promise<SessionRow[]> {
  return project.invoke(project.operation("listSessions"), { limit: Number.MAX_SAFE_INTEGER });
}

async function findStored(project: Project, id: string): Promise<SessionRow | undefined> {
  return (await listStored(project)).find((row) => row.id === id);
}

/** Converts the editor's MCP servers to the `mcp` table of a config file. */
function toMcpTable(servers: McpServer[]): Table {
  const table = new Map<string, Table>();
  for (const server of servers) {
    const name = server.name.replace(/[^\w-]+/g, "_") || "server";
    table.set(table.has(name) ? `${name}_${table.size + 1}` : name, toServerSettings(server));
  }
  return Object.fromEntries(table);
}

function toServerSettings(server: McpServer): Table {
  if ("url" in server) return { type: server.type, url: escapeVariables(server.url), headers: toTable(server.headers) };
  return {
    type: "stdio",
    command: escapeVariables(server.command),
    args: server.args.map(escapeVariables),
    env: toTable(server.env),
  };
}

function toTable(pairs: { name: string; value: string }[]): Table {
  return Object.fromEntries(pairs.map(({ name, value }) => [name, escapeVariables(value)]));
}

/** Reaches the editor's buffers through whichever of the `fs` methods it offers. */
function createEditorBuffers(editor: EditorConnection, getSession: () => AcpSession): EditorBuffers {
  async function read(path: string): Promise<string | undefined> {
    const session = getSession();
    const params = { sessionId: session.id, path: session.toEditorPath(path) };
    const timeout = AbortSignal.timeout(READ_SECONDS * 1000);
    try {
      return (await editor.request("fs/read_text_file", params, AbortSignal.any([session.signal, timeout]))).content;
    } catch (error) {
      if (hasCode(error, RPC_ERROR.notFound)) return undefined;
      throw new Problem(`The editor did not give the text of ${path}: ${describeFailure(error, session, timeout)}`);
    }
  }

  async function write(path: string, content: string): Promise<void> {
    const session = getSession();
    const { signal } = session;
    const timeout = AbortSignal.timeout(WRITE_SECONDS * 1000);
    const givenUp = new AbortController();
    const giveUpSoon = (): unknown => setTimeout(() => givenUp.abort(), GRACE_MS);
    signal.addEventListener("abort", giveUpSoon);
    try {
      signal.throwIfAborted();
      const params = { sessionId: session.id, path: session.toEditorPath(path), content };
      await editor.request("fs/write_text_file", params, AbortSignal.any([givenUp.signal, timeout]));
    } catch (error) {
      throw new Problem(`The editor did not confirm the write to ${path}: ${describeFailure(error, session, timeout)}`);
    } finally {
      signal.removeEventListener("abort", giveUpSoon);
    }
  }

  const { readTextFile, writeTextFile } = editor.capabilities.fs ?? {};
  // A write would replace whatever is unsaved in a buffer that cannot be read.
  return readTextFile ? { read, write: writeTextFile ? write : undefined } : {};
}

function describeFailure(error: unknown, { signal }: AcpSession, timeout: AbortSignal): string {
  if (signal.aborted) return "the user interrupted.";
  if (timeout.aborted) return "it did not answer in time. Tell the user.";
  const details = error instanceof RequestError && error.data ? ` ${JSON.stringify(error.data)}` : "";
  return `${getErrorMessage(error)}${details}. Tell the user.`;
}
