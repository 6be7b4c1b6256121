// The table of bmo's features. To add a feature, give it a folder under `features` and a line here.
import type { FeatureManifest } from "./agent/manifest.ts";
import { openRuntime, type ProjectOptions } from "./agent/runtime.ts";
import { Project } from "./api/project.ts";
import { a2aFeature } from "./features/a2a/index.ts";
import { subagentsFeature } from "./features/agents/index.ts";
import { autoCheckpointFeature } from "./features/auto-checkpoint/index.ts";
import { bashFeature } from "./features/bash/index.ts";
import { buffersFeature } from "./features/buffers/index.ts";
import { commandsFeature } from "./features/commands/index.ts";
import { contextFeature } from "./features/context/index.ts";
import { debuggerFeature } from "./features/debugger/index.ts";
import { evidenceFeature } from "./features/evidence/index.ts";
import { filesFeature } from "./features/files/index.ts";
import { hooksFeature } from "./features/hooks/index.ts";
import { instructionsFeature } from "./features/instructions/index.ts";
import { lspFeature } from "./features/lsp/index.ts";
import { mcpFeature } from "./features/mcp/index.ts";
import { memoryFeature } from "./features/memory/index.ts";
import { checksFeature } from "./features/obligations/index.ts";
import { providersFeature } from "./features/providers/index.ts";
import { questionsFeature } from "./features/questions/index.ts";
import { repetitionFeature } from "./features/repetition/index.ts";
import { retentionFeature } from "./features/retention/index.ts";
import { sandboxFeature } from "./features/sandbox/index.ts";
import { secretsFeature } from "./features/secrets/index.ts";
import { semanticFeature } from "./features/semantic/index.ts";
import { sessionsFeature } from "./features/sessions/index.ts";
import { setupFeature } from "./features/setup/index.ts";
import { skillsFeature } from "./features/skills/index.ts";
import { stagingFeature } from "./features/staging/index.ts";
import { environmentFeature } from "./features/surroundings/index.ts";
import { telemetryFeature } from "./features/telemetry/index.ts";
import { ticketsFeature } from "./features/tickets/index.ts";
import { todosFeature } from "./features/todos/index.ts";
import { trustFeature } from "./features/trust/index.ts";
import { undoFeature } from "./features/undo/index.ts";
import { uninstallFeature } from "./features/uninstall/index.ts";
import { webFeature } from "./features/web/index.ts";
import { plansFeature } from "./features/workflow/index.ts";
import { zedFeature } from "./features/zed/index.ts";

/** At each point of a run the features are asked in this order, and their tools are listed in it. */
export const FEATURES: FeatureManifest[] = [
  // Sub-agents come first, so that the features after them find their work ended.
  subagentsFeature,
  sandboxFeature,
  environmentFeature,
  instructionsFeature,
  skillsFeature,
  buffersFeature,
  ticketsFeature,
  filesFeature,
  stagingFeature,
  todosFeature,
  questionsFeature,
  bashFeature,
  secretsFeature,
  undoFeature,
  // Before a run may stop, diagnostics are asked first, then the required checks, and then the user's hooks.
  lspFeature,
  checksFeature,
  hooksFeature,
  contextFeature,
  repetitionFeature,
  autoCheckpointFeature,
  semanticFeature,
  setupFeature,
  trustFeature,
  providersFeature,
  commandsFeature,
  sessionsFeature,
  retentionFeature,
  evidenceFeature,
  debuggerFeature,
  plansFeature,
  zedFeature,
  uninstallFeature,
  mcpFeature,
  memoryFeature,
  webFeature,
  a2aFeature,
  telemetryFeature,
];

/** Opens the project in one working folder. Nothing is started, and no database is opened, until it is used. */
export function openProject(options: ProjectOptions): Project {
  return new Project(openRuntime(FEATURES, options));
}
