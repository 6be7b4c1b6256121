import { formatCost, formatCount, formatDuration, formatUsage } from "../../../../agent/index.ts";
import type { Decision, Event, Events } from "../../../../core/events.ts";
import { stripControlCodes } from "../../../../core/format.ts";
import { parseObject } from "../../../../core/json.ts";
import { type AssistantMessage, type Content, getText, getToolCalls, type ToolCall } from "../../../../core/message.ts";
import { countPromptTokens } from "../../../../core/model.ts";
import { type DescribeEvent, oneLine } from "../wording.ts";
import { stepBar } from "./charts.ts";
import { html, type Markup, type Piece } from "./markup.ts";
import { type Step, timeSpent } from "./timeline.ts";

/** Of one text. It is more than a tool result may hold. */
const MOST_CHARACTERS = 64_000;

/** A call, with all that happened on its account. */
interface CallStory {
  call: ToolCall;
  events: Event[];
}

export function stepRow(step: Step, longest: number, isOpen: boolean, describe: DescribeEvent): Markup {
  const { number, usage, cost_usd: cost, events } = step;
  return html`<details class="step" ${isOpen && "open"}><summary><span class="number">${number}</span>
<span class="headline">${badgesOf(events)}${headlineOf(events)}</span>${stepBar(step, longest)}
<span class="figure">${formatDuration(timeSpent(step.spans))}</span>
<span class="figure" title="${formatUsage(usage)}">${formatCount(countPromptTokens(usage))}</span>
<span class="figure">${formatCount(usage.output_tokens)}</span>
<span class="figure">${cost === null ? "–" : formatCost(cost)}</span></summary>
<div class="story" id="step-${number}">${storyOf(events, describe)}</div></details>`;
}

export function badge(word: string): Markup {
  return html`<span class="badge ${word}">${word}</span>`;
}

function badgesOf(events: Event[]): Piece {
  return [...new Set(events.map(markOf))].map((mark) => mark && badge(mark));
}

function markOf({ type, data }: Event): string | undefined {
  if (type === "permission.decided" && data.decisions.some(({ allowed }) => !allowed)) return "refused";
  if (type === "call.finished" && data.isError) return "failed";
  if (type === "question.asked" || type === "question.posed" || type === "question.missed") return "asked";
  if (type === "model.retried") return "retried";
  if (type === "context.compacted") return "compacted";
  if (type === "user.prompted") return "steered";
  return type === "files.changed" ? "changed" : undefined;
}

function headlineOf(events: Event[]): Piece {
  const calls = events.filter((event) => event.type === "call.started");
  if (calls.length > 0) return calls.slice(0, 8).map(({ data }) => callName(data.tool, data.subject));
  const reply = events.find((event) => event.type === "model.replied");
  if (reply) return oneLine(getText(reply.data.message), 160);
  return events.some(({ type }) => type === "context.summarised") ? "A summary of the work so far" : "No reply";
}

function callName(tool: string, subject: string): Markup {
  return html`<span class="call-name"><b>${oneLine(tool, 64)}</b> <code>${oneLine(subject, 160)}</code></span>`;
}

/** The events in order, with those of a call gathered under it. */
export function storyOf(events: Event[], describe: DescribeEvent): Piece {
  const calls = new Map<string, CallStory>();
  const items: (Event | CallStory)[] = [];
  // An answer or a change names no call. It belongs to the one that was last heard of, while that is running.
  let running: CallStory | undefined;
  for (const event of events) {
    const owner = "callId" in event.data ? calls.get(event.data.callId) : running;
    (owner?.events ?? items).push(event);
    running = event.type === "call.finished" ? undefined : owner;
    for (const call of event.type === "model.replied" ? getToolCalls(event.data.message) : []) {
      const story = { call, events: [] };
      calls.set(call.id, story);
      items.push(story);
    }
  }
  return items.map((item) => ("call" in item ? callBlock(item, describe) : eventBlock(item, describe)));
}

function callBlock({ call, events }: CallStory, describe: DescribeEvent): Markup {
  const started = events.find((event) => event.type === "call.started");
  const finished = events.find((event) => event.type === "call.finished");
  const time = started && finished ? formatDuration(finished.time - started.time) : started ? "unfinished" : "not run";
  const fields = Object.entries(parseObject(call.arguments) ?? { arguments: call.arguments }).map(
    ([key, value]) =>
      html`<dt>${key}</dt><dd>${block(typeof value === "string" ? value : JSON.stringify(value, null, 2))}</dd>`,
  );
  return html`<details class="call"><summary><span class="headline">${badgesOf(events)}${callName(started?.data.tool ?? call.name, started?.data.subject ?? "")}</span>
<span class="figure">${time}</span></summary><div class="story"><dl>${fields}</dl>${events.map((event) => eventBlock(event, describe))}</div></details>`;
}

function eventBlock(event: Event, describe: DescribeEvent): Piece {
  const { type, data } = event;
  switch (type) {
    case "call.started":
      return undefined;
    case "user.prompted":
      return html`<div class="prompt">${data.content.map(contentBlock)}</div>`;
    case "note.added":
      return folded(`Note to the model: ${oneLine(data.text, 100)}`, block(data.text));
    case "context.frozen":
      return folded(
        `System prompt, with the tools ${data.tools.map(({ name }) => name).join(", ")}`,
        block(data.system),
      );
    case "model.replied":
      return [
        remark(describe({ ...event, data: { ...data, message: { ...data.message, content: [] } } })),
        replyBlock(data.message),
      ];
    case "permission.decided":
      return data.decisions.map(decisionLine);
    case "files.changed":
      return [remark(describe(event)), diffBlock(data)];
    case "call.finished":
      return html`<h3>${data.isError ? "Error" : "Result"}</h3>${data.content.map(contentBlock)}`;
    default:
      return remark(describe(event));
  }
}

function replyBlock({ content }: AssistantMessage): Piece {
  return content.map((part) => {
    if (part.type === "tool_call" || !part.text.trim()) return undefined;
    const words = html`<div class="words">${bounded(part.text)}</div>`;
    return part.type === "reasoning" ? folded("Reasoning", words) : words;
  });
}

function decisionLine({ allowed, action, by, rule }: Decision): Markup {
  return html`<p class="decision">${badge(allowed ? "allowed" : "refused")}<code>${bounded(action)}</code> <span class="rule">by ${by}: ${rule}</span></p>`;
}

const DIFF_LINES: Record<string, string> = { "+": "added", "-": "removed", "@": "hunk" };

function diffBlock({ diff }: Events["files.changed"]): Piece {
  if (!diff) return undefined;
  const lines = bounded(diff).trimEnd().split("\n");
  return html`<pre class="diff">${lines.map((line) => html`<span class="${DIFF_LINES[line.charAt(0)]}">${line}\n</span>`)}</pre>`;
}

function contentBlock(part: Content): Markup {
  if (part.type === "text") return block(stripControlCodes(part.text));
  return html`<img alt="An image that the model was given" src="data:${part.mediaType};base64,${part.base64}">`;
}

function folded(label: string, content: Markup): Markup {
  return html`<details class="aside"><summary>${label}</summary>${content}</details>`;
}

function remark(words: string | undefined): Piece {
  return words && html`<p class="remark">${bounded(words)}</p>`;
}

function block(text: string): Markup {
  return html`<pre>\n${bounded(text)}</pre>`;
}

function bounded(text: string): string {
  const omitted = text.length - MOST_CHARACTERS;
  return omitted > 0
    ? `${text.slice(0, MOST_CHARACTERS)}\n[${formatCount(omitted)} more characters are in the log]`
    : text;
}
