// This is the only way into the agent for a front end. A front end may also use the types and helpers in `core`.
export { describeCompaction } from "../agent/context/budget.ts";
export { HELP_TOPICS, type HelpPlace } from "../agent/manifest.ts";
export { RunSettings } from "../agent/model.ts";
export { type Call, listNamed, type NamedOperation, type Operation, operation, type Task } from "../agent/operation.ts";
export { formatActions, listChoices, UNANSWERED } from "../agent/questions.ts";
export type { ProjectOptions } from "../agent/runtime.ts";
export { type ProviderSetUp, SANDBOX_BACKENDS } from "../agent/services.ts";
export { type InputSchema, toInputSchema } from "../agent/tools/input.ts";
export { interpretCall } from "../agent/tools/slips.ts";
export { recap } from "../agent/views/conversation.ts";
export { describeShift, HOW_TO_APPROVE, readOpenPlan, readPlan } from "../agent/views/plan.ts";
export {
  emptyResult,
  findLiveRun,
  type LiveRun,
  type RefusedAction,
  type RunResult,
  runState,
} from "../agent/views/run-state.ts";
export { readUsageStatus, type UsageStatus } from "../agent/views/usage.ts";
export { type Environment, findDirs, PRESENCE_FILE } from "../config/dirs.ts";
export { nonEmptyText } from "../config/fields.ts";
export { escapeVariables, isTable, type Table } from "../config/settings.ts";
export type { ProviderOffer } from "../providers/status.ts";
export { StorageProblem } from "../store/database.ts";
export { formatHistoryEntry, listHistoryFiles, parseHistoryEntry } from "../store/history.ts";
export type { SessionRow } from "../store/log.ts";
export { createDiskFiles } from "../workspace/disk.ts";
export { listNamedFiles } from "../workspace/edit/batch.ts";
export type { EditorBuffers } from "../workspace/files.ts";
export { withLineFeeds } from "../workspace/lines.ts";
export { realPath } from "../workspace/paths.ts";
export { isImageName } from "../workspace/read.ts";
export { decodeFileText, UNKNOWN_ENCODING } from "../workspace/text.ts";
export { inlineAttachment } from "./attachments.ts";
export { type ExternalCaller, ExternalToolSession } from "./external-tools.ts";
export { type OpenProject, Project, PromptText } from "./project.ts";
export { SessionClient } from "./session-client.ts";
export type { SessionEntry } from "./session-routes.ts";
export {
  isSentence,
  listArgumentChoices,
  listSlashCommands,
  parseSlash,
  type ResolvedSlash,
  resolveSlash,
  type SlashCommand,
  type SlashContext,
} from "./slash.ts";
