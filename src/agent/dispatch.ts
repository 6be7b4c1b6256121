import type { Effect } from "../core/effect.ts";
import { messageOf, Problem, Refusal } from "../core/errors.ts";
import type { Events, Session } from "../core/events.ts";
import { type Image, type ResultDetails, type ToolCall, text, textOf } from "../core/message.ts";
import type { Call, Operation } from "../core/operation.ts";
import { StorageProblem } from "../store/database.ts";
import { remarksOf, type ToolRun } from "./active-run.ts";
import { conversation } from "./conversation.ts";
import { CallRefused, type Pass } from "./tools/gate.ts";
import { type Report, Screen } from "./tools/screen.ts";
import type { Pending, Resolution } from "./tools/toolbox.ts";

export const INTERRUPTED = "Interrupted, effects unknown: check what it did before repeating it.";

const MAX_RESULT_CHARACTERS = 60_000;
const MAX_AT_ONCE = 8;

type Resolved = (Resolution | Pending) & { callId: string };
type Result = Events["call.finished"];

/** Runs a reply's calls. Neighbouring reads overlap, all else keeps its order, and so do the results. */
export async function dispatch(run: ToolRun, calls: ToolCall[]): Promise<void> {
  const resolved = calls.map((call) => ({ ...run.toolbox.resolve(call), callId: call.id }));
  for (const batch of batchesOf(resolved)) {
    run.signal.throwIfAborted();
    const results = await Promise.all(batch.map((call) => answer(run, call)));
    for (const result of results) record(run, result);
  }
}

/** Gives every call that has no result one, so that the history stays valid and nothing is run again. */
export function closeUnanswered(session: Session, why: string): void {
  for (const [callId, hadBegun] of [...session.fold(conversation).unanswered]) {
    const state = hadBegun ? INTERRUPTED : "Not run.";
    session.append("call.finished", resultOf(callId, `${state} ${why}`, true));
  }
}

function batchesOf(calls: Resolved[]): Resolved[][] {
  const isRead = (call: Resolved): boolean => "operation" in call && call.operation.readOnly === true;
  const batches: Resolved[][] = [];
  for (const call of calls) {
    const last = batches.at(-1);
    if (last && last.length < MAX_AT_ONCE && isRead(call) && last.every(isRead)) last.push(call);
    else batches.push([call]);
  }
  return batches;
}

async function answer(run: ToolRun, resolved: Resolved): Promise<Result> {
  const call = "settle" in resolved ? await resolved.settle(run.signal) : resolved;
  const { callId } = resolved;
  const { tool } = call;
  const subject = "operation" in call ? (call.operation.subject?.(call.input) ?? "") : "";
  const kind = "operation" in call ? call.operation.kind : undefined;
  const pass: Pass = { callId, tool, kind, subject, approved: [], recorded: new Set(), isOver: false };
  run.session.append("call.started", { callId, tool, kind, subject });
  try {
    if ("operation" in call) return await perform(run, pass, call.operation, call.input);
    if ("error" in call) throw new Problem(call.error);
    throw run.gate.refuse(pass, [{ action: `use ${tool}`, rule: call.withheldBy }], "policy", "Use your other tools.");
  } catch (error) {
    if (error instanceof StorageProblem) throw error;
    return { ...resultOf(callId, explain(error, run, tool), true), details: detailsOfError(error) };
  } finally {
    pass.isOver = true;
  }
}

async function perform(run: ToolRun, pass: Pass, operation: Operation, given: unknown): Promise<Result> {
  const { session, signal, gate } = run;
  const screen = await Screen.open(run, pass);
  let job: Promise<void> | undefined;
  let changes: string | undefined;
  let hasBegun = false;
  async function authorize(declared: Effect[], isPlan = false): Promise<void> {
    let effects = declared;
    for (const feature of run.features) effects = (await feature.refineEffects?.(run, effects)) ?? effects;
    await screen.effects(effects);
    // A guard's question waits for the plan, so that the user sees the diff or the command.
    await gate.authorize(pass, effects, isPlan || hasBegun ? screen.takeDoubt() : undefined);
    const point = pass.isOver ? "beforeJobEffects" : "beforeEffects";
    for (const feature of run.features) await feature[point]?.(run, pass.callId, declared);
  }
  const call: Call = {
    id: pass.callId,
    session,
    signal,
    authorize: (effects) => authorize(effects),
    sessionName: session.id,
    run,
    withLease: (work) => work(),
    leaveRunning(ended) {
      job = ended;
    },
  };
  if (operation.changesWork) gate.refuseIfReadOnly(pass);
  const input = await screen.input(operation, given);

  async function carryOut(): Promise<Report> {
    const plan = await operation.prepare(input, call);
    const use = { tool: pass.tool, kind: pass.kind, input, effects: plan.effects };
    screen.heed(await remarksOf(run, (feature) => feature.beforeCall?.(run, use)));
    let output: unknown;
    try {
      await authorize(plan.effects, true);
      signal.throwIfAborted();
      hasBegun = true;
      output = await plan.run();
    } finally {
      pass.isOver = true;
      changes = await remarksOf(run, (feature) => feature.afterEffects?.(run, pass.callId, job));
    }
    const outcome = {
      text: [operation.render(output), changes].filter(Boolean).join("\n"),
      isError: Boolean(operation.exitCode?.(output)),
      details: operation.details?.(output),
    };
    // The call has happened, so its result stands even if a feature fails now.
    const remark = await remarksOf(run, (feature) => feature.afterCall?.(run, use, outcome).catch(messageOf));
    return { ...outcome, remark, images: operation.images?.(output) };
  }

  async function reportOn(error: unknown): Promise<Report> {
    const wasRefused = error instanceof Refusal && !hasBegun;
    if (wasRefused || error instanceof StorageProblem || signal.aborted) throw error;
    // An error may quote a file, so the model gets it only if the user allows the call that a guard doubts.
    const doubt = screen.takeDoubt();
    if (doubt) await gate.authorize(pass, [], doubt);
    return { text: explain(error, run, pass.tool), isError: true, details: detailsOfError(error) };
  }

  const { text, remark, isError, images, details } = await screen.review(await carryOut().catch(reportOn));
  return { ...resultOf(pass.callId, remark ? `${text}\n\n${remark}` : text, isError, images), details };
}

/** If the log has just failed, the call's own error is the only word of what became of its work. */
function record(run: ToolRun, result: Result): void {
  try {
    run.session.append("call.finished", result);
  } catch (error) {
    if (error instanceof Error && result.isError) error.message = `${textOf(result)}\n${error.message}`;
    throw error;
  }
}

function detailsOfError(error: unknown): ResultDetails | undefined {
  return error instanceof CallRefused ? { isRefusal: true } : undefined;
}

function explain(error: unknown, run: ToolRun, tool: string): string {
  if (error instanceof Problem) return error.message;
  if (run.signal.aborted) return "The user interrupted this call before it finished.";
  return `${tool} failed unexpectedly: ${messageOf(error)}. Check what it did, then try another way.`;
}

function resultOf(callId: string, report: string, isError: boolean, images: Image[] = []): Result {
  const half = MAX_RESULT_CHARACTERS / 2;
  const omitted = report.length - MAX_RESULT_CHARACTERS;
  const bounded =
    omitted > 0 ? `${report.slice(0, half)}\n[${omitted} characters omitted]\n${report.slice(-half)}` : report;
  return { callId, content: [text(bounded), ...images], isError };
}
