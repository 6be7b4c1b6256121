// This is the only way into the agent for a feature. The agent itself knows no feature.
export {
  abridge,
  calibration,
  describeCompaction,
  estimateContents,
  estimateTokens,
  readArguments,
} from "./context/budget.ts";
export { rebuildSummaryRequest } from "./context/summary.ts";
export {
  type CallGuard,
  type Cue,
  type Feature,
  findReadOnlyMode,
  findRootRun,
  type LateCommand,
  type LateTools,
  type Objection,
  type Repair,
} from "./feature.ts";
export { type CallState, createCallState } from "./gate.ts";
export { buildHandoff, formatHandoff, type Handoff } from "./handoff/handoff.ts";
export { defineFeature, type FeatureManifest } from "./manifest.ts";
export { findProfile, RunSettings, resolveModel, resolveSummaryModel } from "./model.ts";
export {
  type Call,
  confirmChange,
  FRONT_END_COMMANDS,
  listNamed,
  type Operation,
  operation,
  type PreparedCall,
  status,
  type Task,
  yesFlag,
} from "./operation.ts";
export { askQuestion } from "./questions.ts";
export { INTERRUPTED_CALL, prepareForUser, withLease } from "./recovery.ts";
export { compactNow, createRun, type Run } from "./run.ts";
export { type AgentRuntime, findSession, saveToSpill } from "./runtime.ts";
export { type Reconciler, SANDBOX_BACKENDS, type Services, type UnresolvedWrite } from "./services.ts";
export {
  catchUpParent,
  listSubagents,
  readSubagents,
  renderSubagents,
  type SubagentInfo,
  type SubagentRecord,
} from "./subagents/records.ts";
export {
  DELEGATING_DEPTH,
  type Isolation,
  requireModelRun,
  type SubagentOptions,
  startSubagent,
} from "./subagents/start.ts";
export { readInput, toToolSpec } from "./tools/input.ts";
export type { KnownTools } from "./tools/names.ts";
export { createToolbox } from "./tools/toolbox.ts";
export { type Conversation, conversation, recap } from "./views/conversation.ts";
export { isLive, listCues } from "./views/cues.ts";
export {
  approvePlan,
  HOW_TO_APPROVE,
  type Plan,
  proposePlan,
  readChosenMode,
  readOpenPlan,
  readPlan,
} from "./views/plan.ts";
export {
  CUT_OFF,
  emptyResult,
  findLiveRun,
  isRunOpen,
  isSteered,
  type RunResult,
  readActivity,
  runState,
  type SessionState,
  untilEvent,
} from "./views/run-state.ts";
export { addBill, type Bill, costs, emptySpending, readUsageStatus, type Spending } from "./views/usage.ts";
export {
  collectWordings,
  type EventWording,
  formatCost,
  formatCount,
  formatDuration,
  formatUsage,
  type JournalLine,
} from "./wording.ts";
