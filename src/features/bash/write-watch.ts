import type { Effect } from "../../core/effect.ts";
import { isWithin } from "../../core/paths.ts";
import type { Workspace } from "../../workspace/workspace.ts";

/** Finds which of the workspace files that a script named for writing it really changed. */
export class WriteWatch {
  readonly #workspace: Workspace;
  readonly #versions = new Map<string, string | undefined>();

  constructor(workspace: Workspace) {
    this.#workspace = workspace;
  }

  /** Call it before the effects happen. */
  async note(effects: Effect[]): Promise<void> {
    for (const effect of effects) {
      if (effect.kind !== "write" || !isWithin(this.#workspace.root, effect.path)) continue;
      if (!this.#versions.has(effect.path)) this.#versions.set(effect.path, await this.#versionOf(effect.path));
    }
  }

  async changed(): Promise<string[]> {
    const paths: string[] = [];
    for (const [path, version] of this.#versions) if (version !== (await this.#versionOf(path))) paths.push(path);
    return paths;
  }

  async #versionOf(path: string): Promise<string | undefined> {
    const status = await this.#workspace.files.status(path).catch(() => undefined);
    return status?.kind === "file" ? status.version : undefined;
  }
}
