import { addBill, emptySpending, type Spending } from "../../../../agent/index.ts";
import type { Event } from "../../../../core/events.ts";
import { eventsOf, type FoundRun } from "../runs.ts";

export const ACTIVITIES = ["model", "tools", "waiting"] as const;
export type Activity = (typeof ACTIVITIES)[number];

/** In milliseconds since the run began. */
export interface Span {
  activity: Activity;
  from: number;
  to: number;
}

export interface Step extends Spending {
  /** 0 for what precedes the first request. */
  number: number;
  events: Event[];
  /** They never overlap. What they leave out is bmo's own time. */
  spans: Span[];
}

/** What is under way between two events. */
interface Pending {
  isAsking: boolean;
  isBackingOff: boolean;
  isChecking: boolean;
  calls: Set<string>;
  questions: Set<string>;
}

export function stepsOf(found: FoundRun): Step[] {
  const { stepSeqs, startTime, lastTime, ending } = found.record;
  const pending: Pending = {
    isAsking: false,
    isBackingOff: false,
    isChecking: false,
    calls: new Set(),
    questions: new Set(),
  };
  const newStep = (number: number): Step => ({ number, events: [], spans: [], ...emptySpending() });
  let step = newStep(0);
  const steps = [step];
  let now = 0;
  for (const logged of eventsOf(found)) {
    const event = ending && logged.time > lastTime ? { ...logged, time: lastTime } : logged;
    if (event.seq === stepSeqs[step.number]) {
      step = newStep(step.number + 1);
      steps.push(step);
    }
    const then = Math.max(now, event.time - startTime);
    extend(step.spans, activityOf(pending), now, then);
    now = then;
    advance(pending, event);
    step.events.push(withoutBulk(event));
    const { type, data } = event;
    if (type === "model.replied" || type === "model.failed" || type === "context.summarised") addBill(step, data);
  }
  return steps;
}

/** A compaction repeats the conversation, which the page has already. */
function withoutBulk(event: Event): Event {
  return event.type === "context.compacted" ? { ...event, data: { ...event.data, messages: [] } } : event;
}

function activityOf(pending: Pending): Activity | undefined {
  if (pending.questions.size > 0 || pending.isBackingOff) return "waiting";
  if (pending.calls.size > 0 || pending.isChecking) return "tools";
  return pending.isAsking ? "model" : undefined;
}

function advance(pending: Pending, { type, data }: Event): void {
  pending.isBackingOff = type === "model.retried" && data.delayMs > 0;
  pending.isChecking = type === "check.started";
  if (type === "model.asked") pending.isAsking = true;
  if (type === "model.replied" || type.startsWith("context.")) pending.isAsking = false;
  if (type === "call.started") pending.calls.add(data.callId);
  if (type === "call.finished") pending.calls.delete(data.callId);
  if (type === "question.asked" || type === "question.posed") pending.questions.add(data.id);
  if (type === "question.answered" || type === "question.replied") pending.questions.delete(data.id);
  if (pending.calls.size === 0) pending.questions.clear();
}

function extend(spans: Span[], activity: Activity | undefined, from: number, to: number): void {
  if (!activity || to === from) return;
  const last = spans.at(-1);
  if (last?.activity === activity && last.to === from) last.to = to;
  else spans.push({ activity, from, to });
}

export function timeSpent(spans: Span[], activity?: Activity): number {
  return spans.reduce((sum, span) => sum + (activity && span.activity !== activity ? 0 : span.to - span.from), 0);
}

export function largest(figures: number[]): number {
  return figures.reduce((most, figure) => Math.max(most, figure), 0);
}
