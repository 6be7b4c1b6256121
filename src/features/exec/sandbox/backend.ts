import type { Dirs } from "../../../config/dirs.ts";
import type { Rules } from "../../../policy/rules.ts";
import type { Shell } from "../../../shell/contract.ts";
import type { Files } from "../../../workspace/files.ts";
import type { Folders } from "../../../workspace/workspace.ts";
import type { SandboxSettings } from "./settings.ts";

export interface SandboxParts {
  settings: SandboxSettings;
  folders: Folders;
  rules: Rules;
  /** This machine's own files. */
  disk: Files;
  /** The environment that commands would have on this machine. */
  env: Record<string, string>;
}

/** A sandbox that has started. */
export interface Backend {
  /** The program that provides it. */
  program: string;
  shell: Shell;
  files: Files;
  env: Record<string, string>;
  /** The home and bmo's folders there, with links resolved, if that is not this machine. */
  farDirs?: Dirs;
  /** Whether commands can write at a path without links, if bmo sets that limit. */
  canWrite?(path: string): boolean;
  /** Tells the model where its commands run. */
  briefing: string;
  /** False once its container or connection has gone. */
  isAlive(): boolean;
  /** Why file tools may not write at a path without links, if bmo has to enforce that itself. */
  writeRefusal?(path: string): string | undefined;
  close(): Promise<void>;
}

/** Leaves nothing running if it fails. Its error gives the reason and the fix. */
export type StartBackend = (parts: SandboxParts, signal: AbortSignal) => Promise<Backend>;
