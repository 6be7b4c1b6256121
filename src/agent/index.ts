// This is the only way into the agent for a feature. The agent itself knows no feature.
export { buildHandoff, type Handoff } from "./capsule/capsule.ts";
export {
  listSubagents,
  readSubagents,
  renderSubagents,
  type SubagentInfo,
  type SubagentRecord,
} from "./children/family.ts";
export { catchUp } from "./children/relay.ts";
export {
  DELEGATING_DEPTH,
  type Isolation,
  requireModelRun,
  type SubagentOptions,
  startSubagent,
} from "./children/start.ts";
export { confirmChange, yesFlag } from "./consent.ts";
export { calibration } from "./context/budget.ts";
export { argumentsOf } from "./context/exchanges.ts";
export { contentsOf, describeCompaction } from "./context/report.ts";
export { summaryRequest } from "./context/summary.ts";
export { abridge, estimateTokens } from "./context/weight.ts";
export { type Conversation, conversation } from "./conversation.ts";
export { isLive, listCues } from "./cues.ts";
export { lineExcerpt } from "./excerpt.ts";
export {
  type CallGuard,
  type Cue,
  type Feature,
  findReadOnlyMode,
  findRootRun,
  type LateCommand,
  type LateTools,
  type Objection,
} from "./feature.ts";
export { readInput, toToolSpec } from "./input.ts";
export { defineFeature, type FeatureManifest } from "./manifest.ts";
export { readChosenMode } from "./mode.ts";
export { findProfile, RunSettings, resolveModel, resolveSummaryModel } from "./model.ts";
export {
  type Call,
  FRONT_END_COMMANDS,
  namedOn,
  type Operation,
  operation,
  type PreparedCall,
  status,
  type Task,
} from "./operation.ts";
export { approvePlan, HOW_TO_APPROVE, type Plan, proposePlan, readOpenPlan, readPlan } from "./plan.ts";
export { askQuestion } from "./questions.ts";
export { recap } from "./recap.ts";
export { INTERRUPTED_CALL, prepareForUser, withLease } from "./recovery.ts";
export { compactNow, createRun, type Run } from "./run.ts";
export { type AgentRuntime, findSession, saveToSpill } from "./runtime.ts";
export {
  type Reconciler,
  SANDBOX_BACKENDS,
  type SecretsService,
  type Services,
  type StagingService,
  type UnresolvedWrite,
} from "./services.ts";
export { addBill, type Bill, costs, noSpending, readUsageStatus, type Spending } from "./status.ts";
export { type CallState, createCallState } from "./tools/gate.ts";
export type { KnownTools } from "./tools/names.ts";
export { createToolbox } from "./tools/toolbox.ts";
export { untilEvent } from "./until-event.ts";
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
} from "./views/run-state.ts";
export {
  collectWordings,
  type EventWording,
  formatCost,
  formatCount,
  formatDuration,
  formatUsage,
  type JournalLine,
} from "./wording.ts";
