import { type AgentRuntime, defineFeature, type Feature, type Services } from "../../../agent/index.ts";
import type { LoadedConfig } from "../../../config/load.ts";
import { isUnder } from "../../../config/settings.ts";
import type { PolicyFacts } from "../../../policy/rules.ts";
import type { Shell } from "../../../shell/contract.ts";
import { openShell } from "../../../shell/launch.ts";
import { openWorkspace } from "../../../workspace/workspace.ts";
import type { Backend, SandboxParts, StartBackend } from "./backend.ts";
import { deferredRun, routedFiles } from "./deferred.ts";
import { OnDemand } from "./on-demand.ts";
import { sandboxSetting } from "./settings.ts";
import { statusOperation } from "./status.ts";

const STARTERS = {
  os: async (): Promise<StartBackend> => (await import("./os/index.ts")).startOs,
  docker: async (): Promise<StartBackend> => (await import("./remote/docker.ts")).startDocker,
  ssh: async (): Promise<StartBackend> => (await import("./remote/ssh.ts")).startSsh,
};

/** Whether commands may go unprompted. An untrusted project can turn the sandbox on, but not the prompts off. */
function sandboxContains({ config, settings, tolerated }: LoadedConfig): boolean {
  const choices = settings.filter((setting) => isUnder(setting.path, "options.sandbox.backend"));
  const imposed = choices.filter((setting) => tolerated.includes(setting));
  const usersChoice = choices.findLast((setting) => !imposed.includes(setting));
  const wasChosen = imposed.length === 0 || String(usersChoice?.value).trim().toLowerCase() === "os";
  return sandboxSetting.read(config).backend === "os" && wasChosen;
}

export const sandboxFeature = defineFeature({
  name: "sandbox",
  scope: "tree",
  settings: [sandboxSetting],
  create,
});

function create(agent: AgentRuntime): Feature & { service: Services["sandbox"] } {
  const { rules, ownFiles, commandEnv } = agent;
  const settings = sandboxSetting.read(agent.config);
  const folders = { root: ownFiles.root, cwd: ownFiles.cwd };
  const parts: SandboxParts = { settings, folders, rules, disk: ownFiles.files, env: commandEnv };
  const name = settings.backend;
  if (name === "local") {
    const service = { backend: name, isLocal: true, workspace: ownFiles, shell: openShell(), env: commandEnv };
    return { service, operations: [statusOperation(parts)] };
  }

  let facts: PolicyFacts = { contained: sandboxContains(agent.loaded) };
  // Filled in at the start, since only the container or host itself knows its PATH and HOME.
  const env: Record<string, string> = {};
  const backend = new OnDemand(name, async (signal): Promise<Backend> => {
    const started = await (await STARTERS[name]())(parts, signal);
    Object.assign(env, started.env);
    facts = { ...facts, farDirs: started.farDirs, isInSandbox: started.canWrite };
    return started;
  });

  const home = async (): Promise<string> => ((await backend.get()).farDirs ?? rules.dirs).home;
  const files = routedFiles(async () => (await backend.get()).files);
  const shell: Shell = {
    start: (request) => deferredRun(request, async (signal) => (await backend.get(signal)).shell),
    close: () => backend.close(),
  };
  const workspace = openWorkspace(folders, home, files, ownFiles.encodings);
  return {
    service: { backend: name, isLocal: name !== "ssh", workspace, shell, env },
    policyFacts: () => facts,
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
  };
}
