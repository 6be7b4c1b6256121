// Splits a run into steps, and draws the time, tokens and cost of each as SVG charts.
import {
  addBill,
  emptySpending,
  formatCost,
  formatCount,
  formatDuration,
  formatUsage,
  type Spending,
} from "../../../../agent/index.ts";
import type { Event } from "../../../../core/events.ts";
import { countPromptTokens } from "../../../../core/model.ts";
import { type FoundRun, readRunEvents } from "../runs.ts";
import { html, type Markup } from "./markup.ts";

type StepActivity = (typeof ACTIVITIES)[number];

/** The times are in milliseconds since the run began. */
interface TimeSpan {
  activity: StepActivity;
  from: number;
  to: number;
}

export interface RunStep extends Spending {
  /** Step 0 is what precedes the first request. */
  number: number;
  events: Event[];
  /** The spans never overlap. What they leave out is bmo's own time. */
  spans: TimeSpan[];
}

/** This says what is under way between two events. */
interface Pending {
  awaitsReply: boolean;
  isBackingOff: boolean;
  isChecking: boolean;
  calls: Set<string>;
  questions: Set<string>;
}

interface Measure {
  /** Gives the classes and sizes of a column's parts, from the bottom up. */
  parts(step: RunStep): [string, number][];
  title(step: RunStep): string;
}

const ACTIVITIES = ["model", "tools", "waiting"] as const;
/** Each chart is drawn in these units, and stretched to fit. */
const WIDTH = 1000;
const HEIGHT = 90;
const LANE = HEIGHT / ACTIVITIES.length;
/** Past this many steps, a column stands for several. */
const MAX_COLUMNS = 250;
const MIN_COLUMNS = 12;

const LABELS: Record<StepActivity, string> = { model: "Model", tools: "Tools", waiting: "Waiting" };

export function splitIntoSteps(found: FoundRun): RunStep[] {
  const { stepSeqs, startTime, lastTime, ending } = found.record;
  const pending: Pending = {
    awaitsReply: false,
    isBackingOff: false,
    isChecking: false,
    calls: new Set(),
    questions: new Set(),
  };
  const createStep = (number: number): RunStep => ({ number, events: [], spans: [], ...emptySpending() });
  let step = createStep(0);
  const steps = [step];
  let now = 0;
  for (const logged of readRunEvents(found)) {
    const event = ending && logged.time > lastTime ? { ...logged, time: lastTime } : logged;
    if (event.seq === stepSeqs[step.number]) {
      step = createStep(step.number + 1);
      steps.push(step);
    }
    const then = Math.max(now, event.time - startTime);
    addSpan(step.spans, findActivity(pending), now, then);
    now = then;
    updatePending(pending, event);
    step.events.push(dropCompactedMessages(event));
    const { type, data } = event;
    if (type === "model.replied" || type === "model.failed" || type === "context.summarised") addBill(step, data);
  }
  return steps;
}

/** A compaction repeats the conversation, which the page has already. */
function dropCompactedMessages(event: Event): Event {
  return event.type === "context.compacted" ? { ...event, data: { ...event.data, messages: [] } } : event;
}

function findActivity(pending: Pending): StepActivity | undefined {
  if (pending.questions.size > 0 || pending.isBackingOff) return "waiting";
  if (pending.calls.size > 0 || pending.isChecking) return "tools";
  return pending.awaitsReply ? "model" : undefined;
}

function updatePending(pending: Pending, { type, data }: Event): void {
  pending.isBackingOff = type === "model.retried" && data.delayMs > 0;
  pending.isChecking = type === "check.started";
  if (type === "model.asked") pending.awaitsReply = true;
  if (type === "model.replied" || type.startsWith("context.")) pending.awaitsReply = false;
  if (type === "call.started") pending.calls.add(data.callId);
  if (type === "call.finished") pending.calls.delete(data.callId);
  if (type === "question.asked" || type === "question.posed") pending.questions.add(data.id);
  if (type === "question.answered" || type === "question.replied") pending.questions.delete(data.id);
  if (pending.calls.size === 0) pending.questions.clear();
}

function addSpan(spans: TimeSpan[], activity: StepActivity | undefined, from: number, to: number): void {
  if (!activity || to === from) return;
  const last = spans.at(-1);
  if (last?.activity === activity && last.to === from) last.to = to;
  else spans.push({ activity, from, to });
}

export function sumTime(spans: TimeSpan[], activity?: StepActivity): number {
  return spans.reduce((sum, span) => sum + (activity && span.activity !== activity ? 0 : span.to - span.from), 0);
}

export function findMax(figures: number[]): number {
  return figures.reduce((most, figure) => Math.max(most, figure), 0);
}

export function renderCharts(steps: RunStep[]): Markup {
  return html`${renderTimeChart(steps)}<div class="charts">${renderTokenChart(steps)}${renderCostChart(steps)}</div>`;
}

function renderSvg(label: string, shapes: Markup[]): Markup {
  return html`<svg viewBox="0 0 ${WIDTH} ${HEIGHT}" preserveAspectRatio="none" role="img" aria-label="${label}">${shapes}</svg>`;
}

function renderStepLink(step: RunStep, title: string, shapes: Markup[]): Markup {
  return html`<a href="#step-${step.number}" tabindex="-1"><title>Step ${step.number}: ${title}</title>${shapes}</a>`;
}

function renderTimeChart(steps: RunStep[]): Markup {
  const spans = steps.flatMap((step) => step.spans);
  const end = spans.at(-1)?.to ?? 1;
  const scale = WIDTH / end;
  const shapes = steps.map((step) => {
    const bars = step.spans.map(({ activity, from, to }) => {
      const top = ACTIVITIES.indexOf(activity) * LANE + 4;
      const width = Math.max((to - from) * scale, Math.min(1, 100 / steps.length));
      return html`<rect class="${activity}" x="${from * scale}" y="${top}" width="${width}" height="${LANE - 8}"/>`;
    });
    return renderStepLink(step, formatDuration(sumTime(step.spans)), bars);
  });
  const lanes = ACTIVITIES.map(
    (activity) =>
      html`<li><span class="key ${activity}">${LABELS[activity]}</span><b>${formatDuration(sumTime(spans, activity))}</b></li>`,
  );
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((share) => html`<span>${formatDuration(end * share)}</span>`);
  return html`<figure class="time"><figcaption><h2>Time</h2><span>Waiting is for approvals, answers and retries</span></figcaption>
<ul>${lanes}</ul>${renderSvg("Model, tool and waiting time", shapes)}<div class="axis">${ticks}</div></figure>`;
}

function renderColumns(label: string, steps: RunStep[], { parts, title }: Measure): Markup {
  const total = (step: RunStep): number => parts(step).reduce((sum, [, size]) => sum + size, 0);
  const perColumn = Math.ceil(steps.length / MAX_COLUMNS);
  const groups = Map.groupBy(steps, (_, index) => Math.floor(index / perColumn));
  const shown = [...groups.values()].map((group) => group.reduce((a, b) => (total(b) > total(a) ? b : a)));
  const scale = HEIGHT / (findMax(shown.map(total)) || 1);
  const width = WIDTH / Math.max(shown.length, MIN_COLUMNS);
  const shapes = shown.map((step, index) => {
    let top = HEIGHT;
    const bars = parts(step).map(([kind, size]) => {
      top -= size * scale;
      return html`<rect class="${kind}" x="${index * width}" y="${top}" width="${width * 0.85}" height="${size * scale}"/>`;
    });
    return renderStepLink(step, title(step), bars);
  });
  const note = perColumn > 1 ? `A column is the largest of ${perColumn} steps` : "A column is a step";
  return html`${renderSvg(label, shapes)}<div class="axis">${note}</div>`;
}

function renderTokenChart(steps: RunStep[]): Markup {
  const most = findMax(steps.map(({ usage }) => countPromptTokens(usage) + usage.output_tokens));
  const plot = renderColumns("Tokens of each step", steps, {
    parts: ({ usage }) => [
      ["cached", usage.cache_read_tokens],
      ["fresh", countPromptTokens(usage) - usage.cache_read_tokens],
      ["output", usage.output_tokens],
    ],
    title: ({ usage }) => formatUsage(usage),
  });
  return html`<figure><figcaption><h2>Tokens</h2><span>up to ${formatCount(most)}</span>
<span class="key cached">cached</span><span class="key fresh">new</span><span class="key output">out</span></figcaption>${plot}</figure>`;
}

function renderCostChart(steps: RunStep[]): Markup | false {
  const most = findMax(steps.map((step) => step.cost_usd ?? 0));
  if (most === 0) return false;
  const plot = renderColumns("Cost of each step", steps, {
    parts: (step) => [["cost", step.cost_usd ?? 0]],
    title: (step) => formatCost(step.cost_usd),
  });
  return html`<figure><figcaption><h2>Cost</h2><span>up to ${formatCost(most)}</span></figcaption>${plot}</figure>`;
}

/** Draws one step's time, on the scale of the longest step. */
export function renderStepBar({ spans }: RunStep, longest: number): Markup {
  let right = 0;
  const bars = spans.map(({ activity, from, to }) => {
    const width = ((to - from) / longest) * WIDTH;
    right += width;
    return html`<rect class="${activity}" x="${right - width}" width="${width}" height="${HEIGHT}"/>`;
  });
  const label = ACTIVITIES.map((activity) => `${activity} ${formatDuration(sumTime(spans, activity))}`);
  return renderSvg(label.join(", "), bars);
}
