// A feature declares all that the rest of bmo must know about it in one manifest, which app.ts lists.
import type { SettingDeclaration } from "../config/schema.ts";
import type { Feature } from "./feature.ts";
import type { AgentRuntime } from "./runtime.ts";
import type { Services } from "./services.ts";
import type { EventWordings } from "./wording.ts";

/** Every manifest is loaded at each start, so whatever is heavy belongs behind an `import()`. */
export interface FeatureManifest {
  name: string;
  /**
   * A `tree` feature works on files, and is created again for each sub-agent's worktree. A `project` feature is shared.
   */
  scope: "project" | "tree";
  settings?: SettingDeclaration[];
  /** These tools exist only in some set-ups. A setting may name one all the same. */
  conditionalTools?: string[];
  /** `bmo uninstall` knows the feature's files in the data folder by these. */
  dataFiles?: DataFiles;
  /** The debugger and the journal tell of the feature's events in these words. */
  events?: EventWordings;
  /** `bmo --help` shows a command's first word under this topic and at this place. By default it goes under set-up. */
  help?: Record<string, HelpPlace>;
  create(agent: AgentRuntime): Feature;
}

/**
 * Each key is a path below the data folder, in which every step is a regular expression for a whole name. The value
 * says what must lie there, since a relocated data folder may hold other programs' files under the same names.
 */
export type DataFiles = Record<string, "file" | "empty" | "folder" | "anything" | { databaseWith: string }>;

export const HELP_TOPICS = ["Work", "Look back", "Connect other programs"] as const;
export type HelpPlace = [topic: (typeof HELP_TOPICS)[number], place: number];

/** Declares a feature. One that is named in `Services` must provide that service. */
export function defineFeature<const Name extends string>(
  manifest: Omit<FeatureManifest, "create"> & {
    name: Name;
    create(agent: AgentRuntime): Feature & (Name extends keyof Services ? { service: Services[Name] } : unknown);
  },
): FeatureManifest {
  return manifest;
}
