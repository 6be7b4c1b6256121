// The table of bmo's features. To add a feature, give it a folder under `features` and a line here.
import type { FeatureManifest } from "./agent/manifest.ts";
import { openRuntime, type ProjectOptions } from "./agent/runtime.ts";
import { Project } from "./api/project.ts";
import { providersFeature } from "./features/admin/providers/index.ts";
import { retentionFeature } from "./features/admin/retention/index.ts";
import { setupFeature } from "./features/admin/setup/index.ts";
import { trustFeature } from "./features/admin/trust/index.ts";
import { uninstallFeature } from "./features/admin/uninstall/index.ts";
import { zedFeature } from "./features/admin/zed/index.ts";
import { lspFeature } from "./features/code/lsp/index.ts";
import { semanticFeature } from "./features/code/semantic/index.ts";
import { a2aFeature } from "./features/connect/a2a/index.ts";
import { mcpFeature } from "./features/connect/mcp/index.ts";
import { webFeature } from "./features/connect/web/index.ts";
import { autoCheckpointFeature } from "./features/edit/auto-checkpoint/index.ts";
import { buffersFeature } from "./features/edit/buffers/index.ts";
import { filesFeature } from "./features/edit/files/index.ts";
import { stagingFeature } from "./features/edit/staging/index.ts";
import { ticketsFeature } from "./features/edit/tickets/index.ts";
import { undoFeature } from "./features/edit/undo/index.ts";
import { bashFeature } from "./features/exec/bash/index.ts";
import { hooksFeature } from "./features/exec/hooks/index.ts";
import { sandboxFeature } from "./features/exec/sandbox/index.ts";
import { secretsFeature } from "./features/exec/secrets/index.ts";
import { debuggerFeature } from "./features/inspect/debugger/index.ts";
import { evidenceFeature } from "./features/inspect/evidence/index.ts";
import { sessionsFeature } from "./features/inspect/sessions/index.ts";
import { telemetryFeature } from "./features/inspect/telemetry/index.ts";
import { commandsFeature } from "./features/knowledge/commands/index.ts";
import { contextFeature } from "./features/knowledge/context/index.ts";
import { environmentFeature } from "./features/knowledge/environment/index.ts";
import { instructionsFeature } from "./features/knowledge/instructions/index.ts";
import { memoryFeature } from "./features/knowledge/memory/index.ts";
import { skillsFeature } from "./features/knowledge/skills/index.ts";
import { checksFeature } from "./features/workflow/checks/index.ts";
import { plansFeature } from "./features/workflow/plans/index.ts";
import { questionsFeature } from "./features/workflow/questions/index.ts";
import { repetitionFeature } from "./features/workflow/repetition/index.ts";
import { subagentsFeature } from "./features/workflow/subagents/index.ts";
import { todosFeature } from "./features/workflow/todos/index.ts";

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
