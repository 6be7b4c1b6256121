import type { Feature } from "../../agent/index.ts";
import type { LoadedConfig } from "../../config/load.ts";
import { isUnder } from "../../config/settings.ts";
import type { Shell } from "../../shell/contract.ts";
import { openShell } from "../../shell/launch.ts";
import type { Files } from "../../workspace/files.ts";
import type { Backend, SandboxParts, StartBackend } from "./backend.ts";
import { deferredRun, routedFiles } from "./deferred.ts";
import { OnDemand } from "./on-demand.ts";
import { statusOperation } from "./status.ts";

/** Where the model's commands run, and the files that they and the file tools share. */
export interface Sandbox {
  shell: Shell;
  files: Files;
  env: Record<string, string>;
  home(): Promise<string>;
  feature: Feature;
}

const STARTERS = {
  os: async (): Promise<StartBackend> => (await import("./os/index.ts")).startOs,
  docker: async (): Promise<StartBackend> => (await import("./remote/docker.ts")).startDocker,
  ssh: async (): Promise<StartBackend> => (await import("./remote/ssh.ts")).startSsh,
};

/** Whether commands may go unprompted. An untrusted project can turn the sandbox on, but not the prompts off. */
export function sandboxContains({ config, settings, tolerated }: LoadedConfig): boolean {
  const choices = settings.filter((setting) => isUnder(setting.path, "options.sandbox.backend"));
  const imposed = choices.filter((setting) => tolerated.includes(setting));
  const usersChoice = choices.findLast((setting) => !imposed.includes(setting));
  const wasChosen = imposed.length === 0 || String(usersChoice?.value).trim().toLowerCase() === "os";
  return config.options.sandbox.backend === "os" && wasChosen;
}

export function openSandbox(parts: SandboxParts): Sandbox {
  const { rules } = parts;
  const name = parts.settings.backend;
  if (name === "local") {
    const feature = { operations: [statusOperation(parts)] };
    return { shell: openShell(), files: parts.disk, env: parts.env, home: async () => rules.dirs.home, feature };
  }

  // Filled in at the start, since only the container or host itself knows its PATH and HOME.
  const env: Record<string, string> = {};
  const backend = new OnDemand(name, async (signal): Promise<Backend> => {
    const started = await (await STARTERS[name]())(parts, signal);
    Object.assign(env, started.env);
    rules.farDirs = started.farDirs;
    rules.isInSandbox = started.canWrite;
    return started;
  });

  return {
    env,
    home: async () => ((await backend.get()).farDirs ?? rules.dirs).home,
    files: routedFiles(async () => (await backend.get()).files),
    shell: {
      start: (request) => deferredRun(request, async (signal) => (await backend.get(signal)).shell),
      close: () => backend.close(),
    },
    feature: {
      operations: [statusOperation(parts, (signal) => backend.get(signal))],
      beforeRun: async (run) => void (await backend.get(run.signal)),
      promptSections: async (run) => [{ topic: "sandbox", text: (await backend.get(run.signal)).briefing }],
      // Spares the user a question about an edit that would fail anyway.
      async beforeCall(run, { effects }) {
        const edits = effects.flatMap((effect) => (effect.kind === "write" && effect.diff ? [effect.path] : []));
        const { writeRefusal } = await backend.get(run.signal);
        return { block: edits.map((path) => writeRefusal?.(path)).find(Boolean) };
      },
      close: () => backend.close(),
    },
  };
}
