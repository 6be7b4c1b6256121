import { existsSync, statSync } from "node:fs";
import { isAbsolute } from "node:path";
import {
  type ListSessionsRequest,
  type ListSessionsResponse,
  type McpServer,
  RequestError,
} from "@agentclientprotocol/sdk";
import { type OpenProject, type Project, realPath, type SessionRow } from "../../api/index.ts";
import type { ServerLaunch } from "../terminal/launch.ts";
import { buffersOf } from "./buffers.ts";
import { badParams, type Editor, ERROR } from "./editor.ts";
import { mcpTable } from "./servers.ts";
import { Thread } from "./thread.ts";

const PAGE = 100;

interface Opening {
  cwd: string;
  mcpServers?: McpServer[];
  /** Absent for a new session. */
  sessionId?: string;
}

/** The sessions that the editor has open, and those that it could open. */
export class Threads {
  readonly #openProject: OpenProject;
  readonly #launch: ServerLaunch;
  readonly #editor: Editor;
  readonly #open = new Map<string, Thread>();

  constructor(openProject: OpenProject, launch: ServerLaunch, editor: Editor) {
    this.#openProject = openProject;
    this.#launch = launch;
    this.#editor = editor;
  }

  all(): Thread[] {
    return [...this.#open.values()];
  }

  find(id: string): Thread | undefined {
    return this.#open.get(id);
  }

  get(id: string): Thread {
    const thread = this.find(id);
    if (!thread) throw new RequestError(ERROR.notFound, `Session ${id} is not open. Use session/new or session/load.`);
    return thread;
  }

  async open({ cwd, mcpServers = [], sessionId }: Opening): Promise<Thread> {
    if (!isAbsolute(cwd) || !statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) {
      throw badParams(`cwd must be the absolute path of a folder, and ${cwd} is not.`);
    }
    const home = sessionId === undefined ? undefined : await this.#requireStored(sessionId);
    const { options, settings } = this.#launch;
    const flags = mcpServers.length > 0 ? { ...options.flags, mcp: mcpTable(mcpServers) } : options.flags;
    const buffers = buffersOf(this.#editor, () => thread);
    const project = this.#openProject({ ...options, folder: cwd, flags, buffers });
    const thread: Thread = new Thread(this.#editor, project, cwd);
    try {
      if (sessionId && home && existsSync(home) && !project.findSession(sessionId)) {
        throw badParams(
          `Session ${sessionId} belongs to another project. Open ${home} in the editor to go on with it.`,
        );
      }
      await thread.begin({ ...settings, session: sessionId });
    } catch (error) {
      await project.close();
      throw error;
    }
    // A session that is opened again gets a fresh project, since its config and servers may have changed.
    const replaced = this.find(thread.id);
    this.#open.set(thread.id, thread);
    await replaced?.close();
    return thread;
  }

  async list({ cwd, cursor }: ListSessionsRequest): Promise<ListSessionsResponse> {
    if (cursor && !/^\d+$/.test(cursor)) throw badParams("That cursor is not one that session/list gave.");
    const folder = cwd && realPath(cwd);
    const rows = (await this.#withRecords(storedSessions))
      .filter((row) => row.opened_by === null && (!folder || row.folder === folder))
      .sort((a, b) => b.last_run_at - a.last_run_at);
    const start = Number(cursor ?? 0);
    const sessions = rows.slice(start, start + PAGE).map((row) => ({
      sessionId: row.id,
      cwd: cwd || row.folder,
      title: row.title,
      updatedAt: new Date(row.last_run_at).toISOString(),
    }));
    return { sessions, nextCursor: start + PAGE < rows.length ? String(start + PAGE) : undefined };
  }

  async rename(session: string, title: string): Promise<{ title: string }> {
    await this.#requireStored(session);
    const row = await this.#withRecords((project) =>
      project.invoke(project.operation("renameSession"), { title }, { session }),
    );
    await this.find(session)?.showTitle();
    return { title: row.title ?? title };
  }

  async close(id: string): Promise<void> {
    const thread = this.find(id);
    this.#open.delete(id);
    await thread?.close();
  }

  async delete(id: string): Promise<void> {
    await this.close(id);
    await this.#withRecords(async (project) => {
      if (await storedSession(project, id)) await project.invoke(project.operation("deleteSession"), { id });
    });
  }

  async closeAll(): Promise<void> {
    await Promise.all(this.all().map(({ id }) => this.close(id)));
  }

  /** Gives its folder. */
  async #requireStored(id: string): Promise<string> {
    const row = await this.#withRecords((project) => storedSession(project, id));
    if (row) return row.folder;
    const thread = this.find(id);
    if (!thread) throw new RequestError(ERROR.notFound, `There is no session ${id}. See session/list.`);
    await thread.project.storeSession(id);
    return thread.project.cwd;
  }

  /** The records of every folder, which need neither a config nor a provider. */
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
function storedSessions(project: Project): Promise<SessionRow[]> {
  return project.invoke(project.operation("listSessions"), { limit: Number.MAX_SAFE_INTEGER });
}

async function storedSession(project: Project, id: string): Promise<SessionRow | undefined> {
  return (await storedSessions(project)).find((row) => row.id === id);
}
