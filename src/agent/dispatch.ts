// Runs the tool calls of a reply. Each is put to the guard, prepared, judged by the gate, run and logged.
import type { Effect } from "../core/effect.ts";
import { getErrorMessage, Problem, Refusal } from "../core/errors.ts";
import type { Events } from "../core/events.ts";
import { getText, type Image, type ToolCall, text } from "../core/message.ts";
import { StorageProblem } from "../store/database.ts";
import {
  type CallGuard,
  collectBlocks,
  collectNotes,
  type Objection,
  type Review,
  type ToolOutcome,
} from "./feature.ts";
import { CallRefused, type CallState, createCallState } from "./gate.ts";
import type { Operation } from "./operation.ts";
import type { Run } from "./run.ts";
import { checkArguments } from "./tools/input.ts";
import type { PendingResolution, ToolResolution } from "./tools/toolbox.ts";

const MAX_RESULT_CHARACTERS = 60_000;
const MAX_AT_ONCE = 8;

type ResolvedCall = (ToolResolution | PendingResolution) & { callId: string };

/** A report is a call's result before it is bounded and logged. */
interface Report extends ToolOutcome {
  /** Features add this to the tool's own words. */
  note?: string;
  images?: Image[];
}

/** Neighbouring reads overlap. All other calls keep their order, and so do the results. */
export async function dispatch(run: Run, calls: ToolCall[]): Promise<void> {
  const resolved = calls.map((call) => ({ ...run.toolbox.resolve(call), callId: call.id }));
  for (const batch of groupIntoBatches(resolved)) {
    run.signal.throwIfAborted();
    const results = await Promise.all(batch.map(async (call) => toResult(call.callId, await answerCall(run, call))));
    for (const result of results) logResult(run, result);
  }
}

function groupIntoBatches(calls: ResolvedCall[]): ResolvedCall[][] {
  const isRead = (call: ResolvedCall): boolean => "operation" in call && call.operation.readOnly === true;
  const batches: ResolvedCall[][] = [];
  for (const call of calls) {
    const last = batches.at(-1);
    if (last && last.length < MAX_AT_ONCE && isRead(call) && last.every(isRead)) last.push(call);
    else batches.push([call]);
  }
  return batches;
}

/** Reports on a call however it goes. It throws only if the log cannot be written. */
async function answerCall(run: Run, resolved: ResolvedCall): Promise<Report> {
  const found = "settle" in resolved ? await resolved.settle(run.signal) : resolved;
  const { operation, input } = "operation" in found ? found : {};
  const started = {
    callId: resolved.callId,
    tool: found.tool,
    kind: operation?.kind,
    subject: operation?.subject?.(input) ?? "",
  };
  const call = createCallState({ ...started, input });
  run.session.append("call.started", started);
  try {
    if ("operation" in found) {
      const report = await runGuarded(run, call, found.operation);
      return { ...report, note: [found.notice, report.note].filter(Boolean).join("\n") };
    }
    if ("error" in found) throw new Problem(found.error);
    throw run.gate.refuse(
      call,
      [{ action: `use ${call.tool}`, rule: found.withheldBy }],
      "policy",
      "Use your other tools.",
    );
  } catch (error) {
    if (error instanceof StorageProblem) throw error;
    return reportError(run, call, error);
  } finally {
    call.isOver = true;
  }
}

/** Puts the call to the guard before its tool reads anything, and has the guard review its result. */
async function runGuarded(run: Run, call: CallState, operation: Operation): Promise<Report> {
  const guard = await run.agent.features.find((each) => each.guardCall)?.guardCall?.(run, call);
  if (operation.changesWork) run.gate.refuseIfReadOnly(call);
  if (guard) await screenInput(run, call, operation, guard);

  let report: Report;
  try {
    report = await runTool(run, call, operation, guard);
  } catch (error) {
    const wasRefused = error instanceof Refusal && !call.hasBegun;
    if (wasRefused || error instanceof StorageProblem || run.signal.aborted) throw error;
    // An error may quote a file, so the model gets it only if the user allows the call that the guard doubts.
    if (call.doubt) await run.gate.authorize(call, [], takeDoubt(call));
    report = reportError(run, call, error);
  }
  return guard ? review(report, guard) : report;
}

async function runTool(run: Run, call: CallState, operation: Operation, guard: CallGuard | undefined): Promise<Report> {
  const { session, signal } = run;
  let job: Promise<void> | undefined;
  const prepared = await operation.prepare(call.input, {
    id: call.callId,
    session,
    sessionName: session.id,
    run,
    signal,
    authorize: (effects) => authorize(run, call, effects, guard),
    withLease: (work) => work(),
    leaveRunning(ended) {
      job = ended;
    },
  });
  call.effects = prepared.effects;
  refuseIfBlocked(run, call, await collectBlocks(run, (feature) => feature.beforeCall?.(run, call)));

  let output: unknown;
  let changes: string | undefined;
  try {
    await authorize(run, call, call.effects, guard);
    signal.throwIfAborted();
    call.hasBegun = true;
    output = await prepared.run();
  } finally {
    call.isOver = true;
    changes = await collectNotes(run, (feature) => feature.afterEffects?.(run, call, job));
  }

  const outcome = {
    text: [operation.render(output), changes].filter(Boolean).join("\n"),
    isError: Boolean(operation.exitCode?.(output)),
    details: operation.details?.(output),
  };
  // The call has happened, so its result stands even if a feature fails now.
  const note = await collectNotes(run, (feature) => feature.afterCall?.(run, call, outcome).catch(toNote));
  return { ...outcome, note, images: operation.images?.(output) };
}

/** Judges effects, whether the tool has declared them or has come upon them on its way. */
async function authorize(run: Run, call: CallState, declared: Effect[], guard: CallGuard | undefined): Promise<void> {
  const { features } = run.agent;
  let effects = declared;
  for (const feature of features) effects = (await feature.refineEffects?.(run, effects)) ?? effects;
  if (guard) heed(run, call, await guard.screenEffects(effects));
  // The guard's question waits until the call is prepared, so that the user sees the diff or the command.
  await run.gate.authorize(call, effects, declared === call.effects || call.hasBegun ? takeDoubt(call) : undefined);
  const point = call.isOver ? "beforeJobEffects" : "beforeEffects";
  for (const feature of features) await feature[point]?.(run, call, declared);
}

/** The guard may rewrite the input. Policy then judges the new one, and the user is shown the new one. */
async function screenInput(run: Run, call: CallState, operation: Operation, guard: CallGuard): Promise<void> {
  for (;;) {
    const objection = await guard.screenInput(call.input);
    heed(run, call, objection);
    if (!objection.input) return;
    try {
      call.input = checkArguments(operation, objection.input);
    } catch (error) {
      refuseIfBlocked(run, call, `a hook's updatedInput does not fit the tool: ${getErrorMessage(error)}`);
    }
    call.subject = operation.subject?.(call.input) ?? "";
  }
}

function heed(run: Run, call: CallState, { refusal, doubt }: Objection): void {
  refuseIfBlocked(run, call, refusal);
  call.doubt ??= doubt;
}

function refuseIfBlocked({ gate }: Run, call: CallState, reason: string | undefined): void {
  if (reason) throw gate.refuse(call, [{ action: `use ${call.tool}`, rule: reason }], "hook", "Heed the reason.");
}

function takeDoubt(call: CallState): string | undefined {
  const { doubt } = call;
  call.doubt = undefined;
  return doubt;
}

/** The call has happened, so its result stands even if the guard fails now. */
async function review(report: Report, guard: CallGuard): Promise<Report> {
  const { replacement, note }: Review = await guard.review(report).catch(toNote);
  const shown = replacement === undefined ? report : { ...report, text: replacement, images: undefined };
  return { ...shown, note: [report.note, note].filter(Boolean).join("\n") };
}

function toNote(error: unknown): { note: string } {
  return { note: getErrorMessage(error) };
}

function reportError(run: Run, { tool }: CallState, error: unknown): Report {
  if (error instanceof CallRefused) return { text: error.message, isError: true, details: { isRefusal: true } };
  if (error instanceof Problem) return { text: error.message, isError: true };
  if (run.signal.aborted) return { text: "The user interrupted this call before it finished.", isError: true };
  return {
    text: `${tool} failed unexpectedly: ${getErrorMessage(error)}. Check what it did, then try another way.`,
    isError: true,
  };
}

function toResult(callId: string, { note, images = [], isError, details, ...report }: Report): Events["call.finished"] {
  const whole = note ? `${report.text}\n\n${note}` : report.text;
  const half = MAX_RESULT_CHARACTERS / 2;
  const omitted = whole.length - MAX_RESULT_CHARACTERS;
  const bounded =
    omitted > 0 ? `${whole.slice(0, half)}\n[${omitted} characters omitted]\n${whole.slice(-half)}` : whole;
  return { callId, content: [text(bounded), ...images], isError, details };
}

/** If the log has just failed, the call's own error is the only word of what became of its work. */
function logResult(run: Run, result: Events["call.finished"]): void {
  try {
    run.session.append("call.finished", result);
  } catch (error) {
    if (error instanceof Error && result.isError) error.message = `${getText(result)}\n${error.message}`;
    throw error;
  }
}
