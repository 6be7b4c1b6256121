import { createInterface } from "node:readline";
import { findDirs } from "../../../../config/dirs.ts";
import { getErrorCode, getErrorMessage, Problem } from "../../../../core/errors.ts";
import { diskFiles } from "../../../../workspace/disk.ts";
import type { Files, Replacement, SearchQuery } from "../../../../workspace/files.ts";
import { realPath } from "../../../../workspace/real-path.ts";
import { type Description, lineOf, type Method, type Reply, type Request } from "./protocol.ts";

type Handler = (signal: AbortSignal, ...args: never[]) => Promise<unknown>;

/** The files role: serves this machine's disk on stdin and stdout, until stdin closes. */
export async function serveFiles(cacheFolder: string): Promise<never> {
  const handlers = handlersFor(diskFiles(cacheFolder));
  const underWay = new Map<number, AbortController>();

  async function answer(id: number, method: Method, args: unknown[]): Promise<Reply> {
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
    const request: Request = JSON.parse(line);
    if (request.method === "cancel") underWay.get(request.id)?.abort();
    else void answer(request.id, request.method, request.args).then((reply) => process.stdout.write(lineOf(reply)));
  }
  for (const cancel of underWay.values()) cancel.abort();
  process.exit(0);
}

function describe(): Description {
  const { home, config, data, cache } = findDirs(process.env);
  return {
    env: { ...process.env, HOME: home },
    dirs: { home: realPath(home), config: realPath(config), data: realPath(data), cache: realPath(cache) },
  };
}

function handlersFor(disk: Files): Record<Method, Handler> {
  return {
    describe: async () => describe(),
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
