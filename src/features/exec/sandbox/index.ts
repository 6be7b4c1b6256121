// Provides the shell and the files that the model's tools use, local or in a sandbox, and reports on that sandbox.
import * as v from "valibot";
import {
  type AgentRuntime,
  defineFeature,
  type Feature,
  type Operation,
  type Services,
  status,
} from "../../../agent/index.ts";
import { flag } from "../../../config/fields.ts";
import type { LoadedConfig } from "../../../config/load.ts";
import { isUnder } from "../../../config/settings.ts";
import { getErrorMessage } from "../../../core/errors.ts";
import type { PolicyFacts } from "../../../policy/rules.ts";
import type { Shell } from "../../../shell/contract.ts";
import { openShell } from "../../../shell/launch.ts";
import { openWorkspace } from "../../../workspace/workspace.ts";
import {
  type Backend,
  LazyBackend,
  routeFiles,
  type SandboxContext,
  type SandboxSettings,
  type StartBackend,
  sandboxSetting,
  startWhenReady,
} from "./backend.ts";
import { provideRipgrep } from "./ripgrep-on-path.ts";

const STARTERS = {
  os: async (): Promise<StartBackend> => (await import("./os/index.ts")).startOs,
  docker: async (): Promise<StartBackend> => (await import("./remote/docker.ts")).startDocker,
  ssh: async (): Promise<StartBackend> => (await import("./remote/ssh.ts")).startSsh,
};

interface ProbeResult {
  source: "config" | "live";
  /** This is null if no start was tried. */
  can_start: boolean | null;
  program?: string;
  error?: string;
}

interface SandboxStatus extends ProbeResult {
  backend: SandboxSettings["backend"];
  /** Commands can reach the network. */
  network: boolean;
  /** Commands that stay inside the sandbox run without a prompt. */
  contained: boolean;
  /** These are only the settings that this back end uses. */
  settings: Partial<SandboxSettings>;
}

const SETTINGS_BY_BACKEND: Record<SandboxSettings["backend"], (keyof SandboxSettings)[]> = {
  local: [],
  os: ["writable_paths"],
  docker: ["image", "engine", "extra_args", "writable_paths"],
  ssh: ["host", "port", "user", "key_file", "known_hosts_file"],
};

export const sandboxFeature = defineFeature({ name: "sandbox", scope: "tree", settings: [sandboxSetting], create });

function create(agent: AgentRuntime): Feature & { service: Services["sandbox"] } {
  const { rules, ownFiles, commandEnv } = agent;
  const settings = sandboxSetting.read(agent.config);
  const context: SandboxContext = { settings, rules, ownFiles, commandEnv };
  const name = settings.backend;
  if (name === "local") {
    const service = { backend: name, isLocal: true, workspace: ownFiles, ...provideRipgrep(openShell(), context) };
    return { service, operations: [createStatusOperation(context)] };
  }

  let facts: PolicyFacts = { contained: isContained(agent.loaded) };
  // This is filled in at the start, since only the container or host itself knows its PATH and HOME.
  const env: Record<string, string> = {};
  const backend = new LazyBackend(name, async (signal): Promise<Backend> => {
    const started = await (await STARTERS[name]())(context, signal);
    Object.assign(env, started.env);
    facts = { ...facts, remoteDirs: started.remoteDirs, isInSandbox: started.canWrite };
    return started;
  });

  const home = async (): Promise<string> => ((await backend.get()).remoteDirs ?? rules.dirs).home;
  const files = routeFiles(async () => (await backend.get()).files);
  const shell: Shell = {
    start: (request) => startWhenReady(request, async (signal) => (await backend.get(signal)).shell),
    close: () => backend.close(),
  };
  const workspace = openWorkspace({ root: ownFiles.root, cwd: ownFiles.cwd }, home, files, ownFiles.encodings);
  return {
    service: { backend: name, isLocal: name !== "ssh", workspace, shell, env },
    policyFacts: () => facts,
    operations: [createStatusOperation(context, (signal) => backend.get(signal))],
    beforeRun: async (run) => void (await backend.get(run.signal)),
    promptSections: async (run) => [{ topic: "sandbox", text: (await backend.get(run.signal)).promptText }],
    // This spares the user an approval request for an edit that would fail anyway.
    async beforeCall(run, { effects }) {
      const edits = effects.flatMap((effect) => (effect.kind === "write" && effect.diff ? [effect.path] : []));
      const { findWriteRefusal } = await backend.get(run.signal);
      return { block: edits.map((path) => findWriteRefusal?.(path)).find(Boolean) };
    },
    close: () => backend.close(),
  };
}

/** Tells whether commands may go unprompted. An untrusted project can turn the sandbox on, but not the prompts off. */
function isContained({ config, settings, tolerated }: LoadedConfig): boolean {
  const choices = settings.filter((setting) => isUnder(setting.path, "options.sandbox.backend"));
  const imposed = choices.filter((setting) => tolerated.includes(setting));
  const usersChoice = choices.findLast((setting) => !imposed.includes(setting));
  const wasChosen = imposed.length === 0 || String(usersChoice?.value).trim().toLowerCase() === "os";
  return sandboxSetting.read(config).backend === "os" && wasChosen;
}

/** `start` is absent for `local`, which has nothing to start. */
function createStatusOperation(
  { settings, rules }: SandboxContext,
  start?: (signal: AbortSignal) => Promise<Backend>,
): Operation {
  async function probe(configOnly: boolean | undefined, signal: AbortSignal): Promise<ProbeResult> {
    if (!start) return { source: "config", can_start: true };
    if (configOnly) return { source: "config", can_start: null };
    try {
      return { source: "live", can_start: true, program: (await start(signal)).program };
    } catch (error) {
      return { source: "live", can_start: false, error: getErrorMessage(error) };
    }
  }

  const { backend } = settings;
  return status({
    summary: "Show where commands run, and whether that sandbox can start",
    input: v.object({ config_only: flag("Do not try to start it") }),
    names: { cli: "config show-sandbox", slash: "sandbox", tool: "get_sandbox_status", http: "GET /v1/sandbox-status" },
    run: async ({ config_only }, call): Promise<SandboxStatus> => ({
      backend,
      ...(await probe(config_only, call.signal)),
      network: settings.network || backend === "local" || backend === "ssh",
      contained: rules.facts().contained ?? false,
      settings: Object.fromEntries(SETTINGS_BY_BACKEND[backend].map((key) => [key, settings[key]])),
    }),
    render: renderStatus,
  });
}

function renderStatus({
  backend,
  program,
  source,
  can_start,
  error,
  network,
  contained,
  settings,
}: SandboxStatus): string {
  const rows = {
    backend: backend === "local" ? "local: no sandbox, commands run as you" : backend,
    program,
    source: source === "live" ? "a live probe" : "config alone",
    "can start": can_start === null ? "not tried" : can_start ? "yes" : "no",
    network: network ? "open" : "closed",
    prompts: contained ? "none for commands that stay inside" : "as policy decides",
    ...settings,
  };
  const lines = Object.entries(rows).flatMap(([name, value]) => {
    const text = [value].flat().join(" ");
    return text ? [`${name.padEnd(18)}${text}`] : [];
  });
  return [...lines, ...(error ? ["", error] : [])].join("\n");
}
