import type { LoadedConfig } from "../../config/load.ts";
import type { SandboxSettings } from "../../config/sandbox.ts";
import { isUnder } from "../../config/settings.ts";
import type { Feature } from "../../core/feature.ts";
import type { Rules } from "../../policy/rules.ts";
import type { Shell } from "../../shell/contract.ts";
import { openShell } from "../../shell/launch.ts";
import type { Files } from "../../workspace/files.ts";
import type { Folders } from "../../workspace/workspace.ts";

export interface SandboxParts {
  settings: SandboxSettings;
  folders: Folders;
  rules: Rules;
  /** This machine's own files. */
  disk: Files;
  /** The environment that commands would have on this machine. */
  env: Record<string, string>;
}

/** Where the model's commands run, and the files that they and the file tools share. */
export interface Sandbox {
  shell: Shell;
  files: Files;
  env: Record<string, string>;
  feature: Feature;
}

/** Whether commands may go unprompted. An untrusted project can turn the sandbox on, but not the prompts off. */
export function sandboxContains({ config, tolerated }: LoadedConfig): boolean {
  const backend: string = config.options.sandbox.backend;
  const wasImposed = tolerated.some((setting) => isUnder(setting.path, "options.sandbox.backend"));
  return backend === "os" && !wasImposed;
}

export function openSandbox({ disk, env }: SandboxParts): Sandbox {
  return { shell: openShell(), files: disk, env, feature: {} };
}
