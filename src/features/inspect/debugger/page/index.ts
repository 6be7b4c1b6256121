// Writes a run as one self-contained HTML page.
import { closeSync, constants, fchmodSync, fstatSync, ftruncateSync, openSync, readSync, writeFileSync } from "node:fs";
import {
  type AgentRuntime,
  type Call,
  formatCost,
  formatCount,
  formatDuration,
  formatUsage,
  listSubagents,
  type SubagentInfo,
} from "../../../../agent/index.ts";
import { getErrorMessage, Problem } from "../../../../core/errors.ts";
import type { Decision, Event, Events } from "../../../../core/events.ts";
import { formatTime, shorten, stripControlCodes } from "../../../../core/format.ts";
import { parseObject } from "../../../../core/json.ts";
import { type AssistantMessage, type Content, getText, getToolCalls, type ToolCall } from "../../../../core/message.ts";
import { countPromptTokens } from "../../../../core/model.ts";
import {
  type DescribeEvent,
  type FoundRun,
  findRun,
  formatShifts,
  type RunSummary,
  summarizeRun,
  toOneLine,
} from "../runs.ts";
import { type HtmlPiece, html, Markup } from "./markup.ts";
import STYLE from "./style.css" with { type: "text" };
import { findMax, type RunStep, renderCharts, renderStepBar, splitIntoSteps, sumTime } from "./timeline.ts";

/** This is a tool call, with the events that it caused. */
interface CallEvents {
  call: ToolCall;
  events: Event[];
}

/** The page has no script. It may use its one style sheet and the images within it, and nothing else. */
const CONTENT_SECURITY_POLICY = [
  "default-src 'none'",
  `style-src 'sha256-${Bun.CryptoHasher.hash("sha256", STYLE, "base64")}'`,
  "img-src data:",
  "base-uri 'none'",
  "form-action 'none'",
].join("; ");

/** The limit is for one text, and is more than a tool result may hold. */
const MAX_TEXT_LENGTH = 64_000;

const DIFF_LINES: Record<string, string> = { "+": "added", "-": "removed", "@": "hunk" };

/** Every page begins like this, which tells it from a file of the user's. */
const PAGE_START = `<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="generator" content="bmo debugger">`;

export async function writeRunPage(
  agent: AgentRuntime,
  input: { run?: string; file: string },
  call: Call,
): Promise<{ run_id: string; file: string }> {
  const found = findRun(agent, input.run, call);
  const { source } = renderPage(found, listSubagents(agent.log, found.session, found.record.id));
  const { path } = await agent.ownFiles.locate(input.file);
  savePage(path, source, input.file);
  return { run_id: found.record.id, file: path };
}

function renderPage(found: FoundRun, subagents: SubagentInfo[]): Markup {
  const { session, record, describe } = found;
  const run = summarizeRun(session, record);
  const [opening, ...steps] = splitIntoSteps(found);
  const longest = findMax(steps.map((step) => sumTime(step.spans)));
  const title = shorten(run.prompt || run.run_id, 120);
  return html`${new Markup(PAGE_START)}
<meta http-equiv="Content-Security-Policy" content="${CONTENT_SECURITY_POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title} · bmo</title><style>${new Markup(STYLE)}</style></head>
<body><header><p class="eyebrow">bmo · run ${run.number} of session ${session.id} · ${run.run_id}</p>
<h1>${title}</h1>
<p>${renderBadge(run.status)}${formatTime(record.startTime)} · ${run.agent} on ${run.model}, in ${run.mode} mode${formatShifts(run.shifts)}</p>
${run.error && html`<p class="error">${run.error}</p>`}${renderTotals(run)}</header>
<main>${steps.length > 0 && renderCharts(steps)}
<section class="story opening"><h2>Prompt</h2>${renderEvents(opening?.events ?? [], describe)}</section>
${subagents.length > 0 && html`<section class="story family"><h2>Sub-agents</h2><table>${subagents.map(renderSubagentRow)}</table></section>`}
<section class="steps"><div class="columns"><span class="number">Step</span><span>What it did</span><span>Time</span><span></span>
<span class="figure">Tokens in</span><span class="figure">Out</span><span class="figure">Cost</span></div>
${steps.map((step) => renderStep(step, longest, step === steps.at(-1), describe))}</section></main>
<footer>The exact request of a step: <code>bmo debugger ${run.run_id} --request STEP</code></footer></body></html>
`;
}

function renderSubagentRow(subagent: SubagentInfo): Markup {
  const { depth, run_id, session_id, agent, model, worktree, status, task, cost_usd } = subagent;
  return html`<tr><td>${"↳ ".repeat(depth - 1)}${renderBadge(status)}</td>
<td>${task}<p class="rule">${agent} on ${model}${worktree && ", in a worktree"} · ${session_id}</p></td>
<td>${run_id && html`<code>bmo debugger ${run_id}</code>`}</td>
<td class="figure">${cost_usd === null ? "–" : formatCost(cost_usd)}</td></tr>`;
}

function renderTotals({ duration_ms, steps, calls, retries, usage, cost_usd }: RunSummary): Markup {
  const totals = {
    Duration: formatDuration(duration_ms),
    Steps: formatCount(steps),
    Calls: formatCount(calls),
    Retries: formatCount(retries),
    "Tokens in": formatCount(countPromptTokens(usage)),
    Cached: `${Math.round((100 * usage.cache_read_tokens) / (countPromptTokens(usage) || 1))}%`,
    "Tokens out": formatCount(usage.output_tokens),
    Cost: cost_usd === null ? "unknown" : formatCost(cost_usd),
  };
  const items = Object.entries(totals).map(([name, figure]) => html`<div><dt>${name}</dt><dd>${figure}</dd></div>`);
  return html`<dl class="totals">${items}</dl>`;
}

function renderStep(step: RunStep, longest: number, isOpen: boolean, describe: DescribeEvent): Markup {
  const { number, usage, cost_usd: cost, events } = step;
  return html`<details class="step" ${isOpen && "open"}><summary><span class="number">${number}</span>
<span class="headline">${renderBadges(events)}${renderHeadline(events)}</span>${renderStepBar(step, longest)}
<span class="figure">${formatDuration(sumTime(step.spans))}</span>
<span class="figure" title="${formatUsage(usage)}">${formatCount(countPromptTokens(usage))}</span>
<span class="figure">${formatCount(usage.output_tokens)}</span>
<span class="figure">${cost === null ? "–" : formatCost(cost)}</span></summary>
<div class="story" id="step-${number}">${renderEvents(events, describe)}</div></details>`;
}

function renderBadge(word: string): Markup {
  return html`<span class="badge ${word}">${word}</span>`;
}

function renderBadges(events: Event[]): HtmlPiece {
  return [...new Set(events.map(chooseBadge))].map((mark) => mark && renderBadge(mark));
}

function chooseBadge({ type, data }: Event): string | undefined {
  if (type === "permission.decided" && data.decisions.some(({ allowed }) => !allowed)) return "refused";
  if (type === "call.finished" && data.isError) return "failed";
  if (type === "question.asked" || type === "question.posed" || type === "question.missed") return "asked";
  if (type === "model.retried") return "retried";
  if (type === "context.compacted") return "compacted";
  if (type === "user.prompted") return "steered";
  return type === "files.changed" ? "changed" : undefined;
}

function renderHeadline(events: Event[]): HtmlPiece {
  const calls = events.filter((event) => event.type === "call.started");
  if (calls.length > 0) return calls.slice(0, 8).map(({ data }) => renderCallName(data.tool, data.subject));
  const reply = events.find((event) => event.type === "model.replied");
  if (reply) return toOneLine(getText(reply.data.message), 160);
  return events.some(({ type }) => type === "context.summarised") ? "A summary of the work so far" : "No reply";
}

function renderCallName(tool: string, subject: string): Markup {
  return html`<span class="call-name"><b>${toOneLine(tool, 64)}</b> <code>${toOneLine(subject, 160)}</code></span>`;
}

/** Renders the events in order, with those of a call gathered under it. */
function renderEvents(events: Event[], describe: DescribeEvent): HtmlPiece {
  const calls = new Map<string, CallEvents>();
  const items: (Event | CallEvents)[] = [];
  // An answer or a change names no call. It belongs to the one that was last heard of, while that is running.
  let running: CallEvents | undefined;
  for (const event of events) {
    const owner = "callId" in event.data ? calls.get(event.data.callId) : running;
    (owner?.events ?? items).push(event);
    running = event.type === "call.finished" ? undefined : owner;
    for (const call of event.type === "model.replied" ? getToolCalls(event.data.message) : []) {
      const group = { call, events: [] };
      calls.set(call.id, group);
      items.push(group);
    }
  }
  return items.map((item) => ("call" in item ? renderCall(item, describe) : renderEvent(item, describe)));
}

function renderCall({ call, events }: CallEvents, describe: DescribeEvent): Markup {
  const started = events.find((event) => event.type === "call.started");
  const finished = events.find((event) => event.type === "call.finished");
  const time = started && finished ? formatDuration(finished.time - started.time) : started ? "unfinished" : "not run";
  const fields = Object.entries(parseObject(call.arguments) ?? { arguments: call.arguments }).map(
    ([key, value]) =>
      html`<dt>${key}</dt><dd>${renderPre(typeof value === "string" ? value : JSON.stringify(value, null, 2))}</dd>`,
  );
  return html`<details class="call"><summary><span class="headline">${renderBadges(events)}${renderCallName(started?.data.tool ?? call.name, started?.data.subject ?? "")}</span>
<span class="figure">${time}</span></summary><div class="story"><dl>${fields}</dl>${events.map((event) => renderEvent(event, describe))}</div></details>`;
}

function renderEvent(event: Event, describe: DescribeEvent): HtmlPiece {
  const { type, data } = event;
  switch (type) {
    case "call.started":
      return undefined;
    case "user.prompted":
      return html`<div class="prompt">${data.content.map(renderContent)}</div>`;
    case "note.added":
      return renderCollapsed(`Note to the model: ${toOneLine(data.text, 100)}`, renderPre(data.text));
    case "context.frozen":
      return renderCollapsed(
        `System prompt, with the tools ${data.tools.map(({ name }) => name).join(", ")}`,
        renderPre(data.system),
      );
    case "model.replied":
      return [
        renderNote(describe({ ...event, data: { ...data, message: { ...data.message, content: [] } } })),
        renderReply(data.message),
      ];
    case "permission.decided":
      return data.decisions.map(renderDecision);
    case "files.changed":
      return [renderNote(describe(event)), renderDiff(data)];
    case "call.finished":
      return html`<h3>${data.isError ? "Error" : "Result"}</h3>${data.content.map(renderContent)}`;
    default:
      return renderNote(describe(event));
  }
}

function renderReply({ content }: AssistantMessage): HtmlPiece {
  return content.map((part) => {
    if (part.type === "tool_call" || !part.text.trim()) return undefined;
    const words = html`<div class="words">${truncate(part.text)}</div>`;
    return part.type === "reasoning" ? renderCollapsed("Reasoning", words) : words;
  });
}

function renderDecision({ allowed, action, by, rule }: Decision): Markup {
  return html`<p class="decision">${renderBadge(allowed ? "allowed" : "refused")}<code>${truncate(action)}</code> <span class="rule">by ${by}: ${rule}</span></p>`;
}

function renderDiff({ diff }: Events["files.changed"]): HtmlPiece {
  if (!diff) return undefined;
  const lines = truncate(diff).trimEnd().split("\n");
  return html`<pre class="diff">${lines.map((line) => html`<span class="${DIFF_LINES[line.charAt(0)]}">${line}\n</span>`)}</pre>`;
}

function renderContent(part: Content): Markup {
  if (part.type === "text") return renderPre(stripControlCodes(part.text));
  return html`<img alt="An image that the model was given" src="data:${part.mediaType};base64,${part.base64}">`;
}

function renderCollapsed(label: string, content: Markup): Markup {
  return html`<details class="aside"><summary>${label}</summary>${content}</details>`;
}

function renderNote(words: string | undefined): HtmlPiece {
  return words && html`<p class="remark">${truncate(words)}</p>`;
}

function renderPre(text: string): Markup {
  return html`<pre>\n${truncate(text)}</pre>`;
}

function truncate(text: string): string {
  const omitted = text.length - MAX_TEXT_LENGTH;
  if (omitted <= 0) return text;
  return `${text.slice(0, MAX_TEXT_LENGTH)}\n[${formatCount(omitted)} more characters are in the log]`;
}

/** Writes a file that only its owner can read. It replaces nothing but an earlier page, or an empty file. */
function savePage(path: string, source: string, shownName: string): void {
  let file: number | undefined;
  try {
    file = openSync(path, constants.O_RDWR | constants.O_CREAT, 0o600);
    if (fstatSync(file).isFile()) clearEarlierPage(file, shownName);
    writeFileSync(file, source);
  } catch (error) {
    if (error instanceof Problem) throw error;
    throw new Problem(
      `Cannot write ${shownName}: ${getErrorMessage(error)}. Name a file in a folder that you can write to.`,
    );
  } finally {
    if (file !== undefined) closeSync(file);
  }
}

function clearEarlierPage(file: number, shownName: string): void {
  const head = Buffer.alloc(PAGE_START.length);
  if (readSync(file, head, 0, head.length, 0) > 0 && head.toString() !== PAGE_START) {
    throw new Problem(`${shownName} is not a page of the debugger's, and was left as it is. Name another file.`);
  }
  fchmodSync(file, 0o600);
  ftruncateSync(file);
}
