// The process that serves files from inside a container or a host, and the messages that it exchanges with bmo.
import { createInterface } from "node:readline";
import { type Dirs, findDirs } from "../../../../config/dirs.ts";
import { getErrorCode, getErrorMessage, Problem } from "../../../../core/errors.ts";
import { createDiskFiles } from "../../../../workspace/disk.ts";
import type { Files, Replacement, SearchQuery } from "../../../../workspace/files.ts";
import { realPath } from "../../../../workspace/paths.ts";

/** Each message is one line of JSON, with file contents in base64. */
export type FilesRequest = { id: number; method: FilesMethod; args: unknown[] } | { id: number; method: "cancel" };
export type FilesReply = { id: number; value?: unknown; error?: FilesFailure };

export type FilesMethod = keyof Files | "describe";

export interface FilesFailure {
  message: string;
  code?: string;
  /** The error was a `Problem`. */
  foreseen: boolean;
}

/** This is the answer to `describe`. */
export interface MachineDescription {
  env: Record<string, string>;
  /** Links in these paths are resolved. */
  dirs: Dirs;
}

type Handler = (signal: AbortSignal, ...args: never[]) => Promise<unknown>;

/** Serves the local disk on stdin and stdout, until stdin closes. */
export async function serveFiles(cacheFolder: string): Promise<never> {
  const handlers = createHandlers(createDiskFiles(cacheFolder));
  const underWay = new Map<number, AbortController>();
  const send = (reply: FilesReply): boolean => process.stdout.write(`${JSON.stringify(reply)}\n`);

  async function answer(id: number, method: FilesMethod, args: unknown[]): Promise<FilesReply> {
    const cancel = new AbortController();
    underWay.set(id, cancel);
    try {
      return { id, value: await handlers[method](cancel.signal, ...(args as never[])) };
    } catch (error) {
      return {
        id,
        error: { message: getErrorMessage(error), code: getErrorCode(error), foreseen: error instanceof Problem },
      };
    } finally {
      underWay.delete(id);
    }
  }

  for await (const line of createInterface({ input: process.stdin })) {
    const request: FilesRequest = JSON.parse(line);
    if (request.method === "cancel") underWay.get(request.id)?.abort();
    else void answer(request.id, request.method, request.args).then(send);
  }
  for (const cancel of underWay.values()) cancel.abort();
  process.exit(0);
}

function describeMachine(): MachineDescription {
  const { home, config, data, cache } = findDirs(process.env);
  return {
    env: { ...process.env, HOME: home },
    dirs: { home: realPath(home), config: realPath(config), data: realPath(data), cache: realPath(cache) },
  };
}

function createHandlers(disk: Files): Record<FilesMethod, Handler> {
  return {
    describe: async () => describeMachine(),
    realPath: (_, path: string) => disk.realPath(path),
    status: (_, path: string) => disk.status(path),
    inspect: (_, ...args: Parameters<Files["inspect"]>) => disk.inspect(...args),
    read: async (_, path: string) => (await disk.read(path)).toBase64(),
    list: (_, path: string) => disk.list(path),
    search: (signal, query: SearchQuery) => disk.search(query, signal),
    replace: (_, rest: Omit<Replacement, "bytes">, content: string) =>
      disk.replace({ ...rest, bytes: Uint8Array.fromBase64(content) }),
    overwrite: (_, path: string, content: string, { mode, attributes }: Pick<Replacement, "mode" | "attributes">) =>
      disk.overwrite(path, Uint8Array.fromBase64(content), mode, attributes),
    create: (_, ...args: Parameters<Files["create"]>) => disk.create(...args),
    remove: (_, path: string) => disk.remove(path),
  };
}
