import * as v from "valibot";
import { type Operation, status } from "../../../agent/index.ts";
import { flag } from "../../../config/fields.ts";
import { getErrorMessage } from "../../../core/errors.ts";
import type { Backend, SandboxParts } from "./backend.ts";
import type { SandboxSettings } from "./settings.ts";

interface Finding {
  source: "config" | "live";
  /** Null when it was not tried. */
  can_start: boolean | null;
  program?: string;
  error?: string;
}

interface SandboxStatus extends Finding {
  backend: SandboxSettings["backend"];
  /** Whether commands can reach the network. */
  network: boolean;
  /** Whether commands that stay inside run without a prompt. */
  contained: boolean;
  /** Those that this back end uses. */
  settings: Partial<SandboxSettings>;
}

const KEYS_OF: Record<SandboxSettings["backend"], (keyof SandboxSettings)[]> = {
  local: [],
  os: ["writable_paths"],
  docker: ["image", "engine", "extra_args", "writable_paths"],
  ssh: ["host", "port", "user", "key_file", "known_hosts_file"],
};

/** `start` is absent for `local`, which has nothing to start. */
export function statusOperation(
  { settings, rules }: SandboxParts,
  start?: (signal: AbortSignal) => Promise<Backend>,
): Operation {
  async function find(configOnly: boolean | undefined, signal: AbortSignal): Promise<Finding> {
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
      ...(await find(config_only, call.signal)),
      network: settings.network || backend === "local" || backend === "ssh",
      contained: rules.facts().contained ?? false,
      settings: Object.fromEntries(KEYS_OF[backend].map((key) => [key, settings[key]])),
    }),
    render,
  });
}

function render({ backend, program, source, can_start, error, network, contained, settings }: SandboxStatus): string {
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
