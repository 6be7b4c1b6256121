import { getErrorMessage } from "../../../core/errors.ts";
import type { RunningShell, Shell, ShellRequest } from "../../../shell/contract.ts";
import type { Files } from "../../../workspace/files.ts";

const NOT_STARTED_STATUS = 126;

/** Runs a script in a shell that is not ready yet. If it never is, the reason is the script's output. */
export function deferredRun(
  request: ShellRequest,
  ready: (signal: AbortSignal) => Promise<Pick<Shell, "start">>,
): RunningShell {
  const waiting = new AbortController();

  async function start(): Promise<RunningShell | undefined> {
    try {
      const shell = await ready(waiting.signal);
      waiting.signal.throwIfAborted();
      return shell.start(request);
    } catch (error) {
      if (!waiting.signal.aborted) request.onOutput(Buffer.from(`bmo: ${getErrorMessage(error)}\n`));
      return undefined;
    }
  }

  const started = start();
  return {
    finished: started.then((running) => running?.finished ?? { exitCode: NOT_STARTED_STATUS, leftRunning: false }),
    ended: started.then((running) => running?.ended),
    async kill(): Promise<void> {
      waiting.abort();
      await (await started)?.kill();
    },
  };
}

/** A `write` follows a link, and a `relink` makes or removes the entry itself. */
type Use = "read" | "write" | "relink";

/** Hands each call to the files that `route` picks for its path. */
export function routedFiles(route: (path: string, use: Use) => Files | Promise<Files>): Files {
  return {
    realPath: async (path) => (await route(path, "read")).realPath(path),
    status: async (path) => (await route(path, "read")).status(path),
    inspect: async (path, ...rest) => (await route(path, "read")).inspect(path, ...rest),
    read: async (path) => (await route(path, "read")).read(path),
    list: async (path) => (await route(path, "read")).list(path),
    search: async (query, signal) => (await route(query.path, "read")).search(query, signal),
    replace: async (replacement) => (await route(replacement.path, "write")).replace(replacement),
    overwrite: async (path, ...rest) => (await route(path, "write")).overwrite(path, ...rest),
    create: async (path, node) => (await route(path, "relink")).create(path, node),
    remove: async (path) => (await route(path, "relink")).remove(path),
  };
}
