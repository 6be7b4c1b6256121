// What all sandbox back ends share: their settings, their interface, and the means to use one before it has started.
import * as v from "valibot";
import { type AgentRuntime, SANDBOX_BACKENDS } from "../../../agent/index.ts";
import type { Dirs } from "../../../config/dirs.ts";
import { count, nonEmptyText, oneOf, textList } from "../../../config/fields.ts";
import { defineSetting, type SettingDeclaration } from "../../../config/schema.ts";
import { isUnder } from "../../../config/settings.ts";
import { getErrorMessage, Problem } from "../../../core/errors.ts";
import type { RunningShell, Shell, ShellRequest } from "../../../shell/contract.ts";
import type { Files } from "../../../workspace/files.ts";

const NOT_STARTED_STATUS = 126;

const settingsSchema = v.object({
  backend: v.optional(oneOf(SANDBOX_BACKENDS), "local"),
  network: v.optional(v.boolean(), false),
  writable_paths: textList,

  image: v.optional(nonEmptyText),
  engine: v.optional(oneOf(["docker", "podman"])),
  extra_args: textList,

  host: v.optional(nonEmptyText),
  port: v.optional(v.pipe(count, v.maxValue(65_535, "must be at most 65535"))),
  user: v.optional(nonEmptyText),
  key_file: v.optional(nonEmptyText),
  known_hosts_file: v.optional(nonEmptyText),
});

export type SandboxSettings = v.InferOutput<typeof settingsSchema>;

export const sandboxSetting: SettingDeclaration<SandboxSettings> = defineSetting({
  key: "options.sandbox",
  schema: v.optional(settingsSchema, {}),
  traits: { "options.sandbox": ["safety"] },
  tightens({ path, value }, inForce): boolean | undefined {
    if (isUnder(path, "options.sandbox.network")) return value === false;
    const isOff = sandboxSetting.read(inForce).backend === "local";
    return isUnder(path, "options.sandbox.backend") && isOff ? value === "os" || value === "local" : undefined;
  },
});

export interface SandboxContext extends Pick<AgentRuntime, "rules" | "ownFiles" | "commandEnv"> {
  settings: SandboxSettings;
}

/** This is a sandbox that has started. */
export interface Backend {
  /** This program provides the sandbox. */
  program: string;
  shell: Shell;
  files: Files;
  env: Record<string, string>;
  /** These are the home and bmo's folders in a container or on a host, with links resolved. */
  remoteDirs?: Dirs;
  /** Tells whether commands can write at a path without links. It is absent if bmo sets no such limit. */
  canWrite?(path: string): boolean;
  /** This text tells the model where its commands run. */
  promptText: string;
  /** Returns false once the sandbox's container or connection has gone. */
  isAlive(): boolean;
  /** Says why file tools may not write at a path without links, if bmo has to enforce that itself. */
  findWriteRefusal?(path: string): string | undefined;
  close(): Promise<void>;
}

/** Starts a back end. A failure leaves nothing running, and its error gives the reason and the fix. */
export type StartBackend = (context: SandboxContext, signal: AbortSignal) => Promise<Backend>;

/** A `write` follows a link, and a `relink` makes or removes the entry itself. */
type FileUse = "read" | "write" | "relink";

/** Starts a back end when it is first needed, and again after it has failed or been lost. */
export class LazyBackend {
  readonly #name: string;
  readonly #start: (signal: AbortSignal) => Promise<Backend>;
  readonly #lifetime = new AbortController();
  #starting: Promise<Backend> | undefined;
  #started: Backend | undefined;

  constructor(name: string, start: (signal: AbortSignal) => Promise<Backend>) {
    this.#name = name;
    this.#start = start;
  }

  async get(signal: AbortSignal = this.#lifetime.signal): Promise<Backend> {
    if (this.#started?.isAlive()) return this.#started;
    this.#starting ??= this.#restart(AbortSignal.any([signal, this.#lifetime.signal])).finally(() => {
      this.#starting = undefined;
    });
    return this.#starting;
  }

  async close(): Promise<void> {
    this.#lifetime.abort();
    await this.#starting?.catch(() => {});
    await this.#stop();
  }

  async #restart(signal: AbortSignal): Promise<Backend> {
    await this.#stop();
    try {
      signal.throwIfAborted();
      this.#started = await this.#start(signal);
      return this.#started;
    } catch (error) {
      signal.throwIfAborted();
      throw new Problem(`The ${this.#name} sandbox cannot start. ${getErrorMessage(error)}`);
    }
  }

  async #stop(): Promise<void> {
    const started = this.#started;
    this.#started = undefined;
    await started?.close();
  }
}

/** Runs a script in a shell that is not ready yet. If it never is, the reason is the script's output. */
export function startWhenReady(
  request: ShellRequest,
  ready: (signal: AbortSignal) => Promise<Pick<Shell, "start">>,
): RunningShell {
  const waiting = new AbortController();
  let failure: string | undefined;

  async function start(): Promise<RunningShell | undefined> {
    try {
      const shell = await ready(waiting.signal);
      waiting.signal.throwIfAborted();
      return shell.start(request);
    } catch (error) {
      if (waiting.signal.aborted) return undefined;
      failure = getErrorMessage(error);
      request.onOutput(Buffer.from(`bmo: ${failure}\n`));
      return undefined;
    }
  }

  const started = start();
  return {
    finished: started.then(
      (running) => running?.finished ?? { exitCode: NOT_STARTED_STATUS, leftRunning: false, failure },
    ),
    ended: started.then((running) => running?.ended),
    async kill(): Promise<void> {
      waiting.abort();
      await (await started)?.kill();
    },
  };
}

/** Hands each call to the files that `route` picks for its path. */
export function routeFiles(route: (path: string, use: FileUse) => Files | Promise<Files>): Files {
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
