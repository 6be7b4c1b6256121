import { formatCost, formatCount, formatDuration, formatUsage } from "../../../../agent/index.ts";
import { countPromptTokens } from "../../../../core/model.ts";
import { html, type Markup } from "./markup.ts";
import { ACTIVITIES, type Activity, largest, type Step, timeSpent } from "./timeline.ts";

/** Each chart is drawn in these units, and stretched to fit. */
const WIDTH = 1000;
const HEIGHT = 90;
const LANE = HEIGHT / ACTIVITIES.length;
/** Past this many steps, a column stands for several. */
const MOST_COLUMNS = 250;
const LEAST_COLUMNS = 12;

const LABELS: Record<Activity, string> = { model: "Model", tools: "Tools", waiting: "Waiting" };

function chart(label: string, shapes: Markup[]): Markup {
  return html`<svg viewBox="0 0 ${WIDTH} ${HEIGHT}" preserveAspectRatio="none" role="img" aria-label="${label}">${shapes}</svg>`;
}

function link(step: Step, title: string, shapes: Markup[]): Markup {
  return html`<a href="#step-${step.number}" tabindex="-1"><title>Step ${step.number}: ${title}</title>${shapes}</a>`;
}

export function timeChart(steps: Step[]): Markup {
  const spans = steps.flatMap((step) => step.spans);
  const end = spans.at(-1)?.to ?? 1;
  const scale = WIDTH / end;
  const shapes = steps.map((step) => {
    const bars = step.spans.map(({ activity, from, to }) => {
      const top = ACTIVITIES.indexOf(activity) * LANE + 4;
      const width = Math.max((to - from) * scale, Math.min(1, 100 / steps.length));
      return html`<rect class="${activity}" x="${from * scale}" y="${top}" width="${width}" height="${LANE - 8}"/>`;
    });
    return link(step, formatDuration(timeSpent(step.spans)), bars);
  });
  const lanes = ACTIVITIES.map(
    (activity) =>
      html`<li><span class="key ${activity}">${LABELS[activity]}</span><b>${formatDuration(timeSpent(spans, activity))}</b></li>`,
  );
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((share) => html`<span>${formatDuration(end * share)}</span>`);
  return html`<figure class="time"><figcaption><h2>Time</h2><span>Waiting is for approvals, answers and retries</span></figcaption>
<ul>${lanes}</ul>${chart("Model, tool and waiting time", shapes)}<div class="axis">${ticks}</div></figure>`;
}

interface Measure {
  /** The classes and sizes of a column's parts, from the bottom up. */
  parts(step: Step): [string, number][];
  title(step: Step): string;
}

function columns(label: string, steps: Step[], { parts, title }: Measure): Markup {
  const total = (step: Step): number => parts(step).reduce((sum, [, size]) => sum + size, 0);
  const perColumn = Math.ceil(steps.length / MOST_COLUMNS);
  const groups = Map.groupBy(steps, (_, index) => Math.floor(index / perColumn));
  const shown = [...groups.values()].map((group) => group.reduce((a, b) => (total(b) > total(a) ? b : a)));
  const scale = HEIGHT / (largest(shown.map(total)) || 1);
  const width = WIDTH / Math.max(shown.length, LEAST_COLUMNS);
  const shapes = shown.map((step, index) => {
    let top = HEIGHT;
    const bars = parts(step).map(([kind, size]) => {
      top -= size * scale;
      return html`<rect class="${kind}" x="${index * width}" y="${top}" width="${width * 0.85}" height="${size * scale}"/>`;
    });
    return link(step, title(step), bars);
  });
  const note = perColumn > 1 ? `A column is the largest of ${perColumn} steps` : "A column is a step";
  return html`${chart(label, shapes)}<div class="axis">${note}</div>`;
}

export function tokenChart(steps: Step[]): Markup {
  const most = largest(steps.map(({ usage }) => countPromptTokens(usage) + usage.output_tokens));
  const plot = columns("Tokens of each step", steps, {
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

export function costChart(steps: Step[]): Markup | false {
  const most = largest(steps.map((step) => step.cost_usd ?? 0));
  if (most === 0) return false;
  const plot = columns("Cost of each step", steps, {
    parts: (step) => [["cost", step.cost_usd ?? 0]],
    title: (step) => formatCost(step.cost_usd),
  });
  return html`<figure><figcaption><h2>Cost</h2><span>up to ${formatCost(most)}</span></figcaption>${plot}</figure>`;
}

/** One step's time, on the scale of the longest. */
export function stepBar({ spans }: Step, longest: number): Markup {
  let right = 0;
  const bars = spans.map(({ activity, from, to }) => {
    const width = ((to - from) / longest) * WIDTH;
    right += width;
    return html`<rect class="${activity}" x="${right - width}" width="${width}" height="${HEIGHT}"/>`;
  });
  const label = ACTIVITIES.map((activity) => `${activity} ${formatDuration(timeSpent(spans, activity))}`);
  return chart(label.join(", "), bars);
}
