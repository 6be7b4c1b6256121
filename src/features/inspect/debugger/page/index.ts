import {
  type AgentRuntime,
  type Call,
  formatCost,
  formatCount,
  formatDuration,
  listSubagents,
  type SubagentInfo,
} from "../../../../agent/index.ts";
import { formatTime, shorten } from "../../../../core/format.ts";
import { countPromptTokens } from "../../../../core/model.ts";
import { type FoundRun, findRun, type RunSummary, summaryOf } from "../runs.ts";
import { createDescriber, type DescribeEvent, formatShifts } from "../wording.ts";
import { costChart, timeChart, tokenChart } from "./charts.ts";
import { OPENING, savePage } from "./file.ts";
import { html, Markup } from "./markup.ts";
import { badge, stepRow, storyOf } from "./steps.ts";
import STYLE from "./style.css" with { type: "text" };
import { largest, stepsOf, timeSpent } from "./timeline.ts";

/** The page has no script. It may use its one style sheet and the images within it, and nothing else. */
const POLICY = [
  "default-src 'none'",
  `style-src 'sha256-${Bun.CryptoHasher.hash("sha256", STYLE, "base64")}'`,
  "img-src data:",
  "base-uri 'none'",
  "form-action 'none'",
].join("; ");

export async function writePage(
  agent: AgentRuntime,
  input: { run?: string; file: string },
  call: Call,
): Promise<{ run_id: string; file: string }> {
  const found = findRun(agent, input.run, call);
  const { source } = pageOf(
    found,
    listSubagents(agent.log, found.session, found.record.id),
    createDescriber(agent, found.session),
  );
  const { path } = await agent.ownFiles.locate(input.file);
  savePage(path, source, input.file);
  return { run_id: found.record.id, file: path };
}

function pageOf(found: FoundRun, family: SubagentInfo[], describe: DescribeEvent): Markup {
  const run = summaryOf(found.session, found.record);
  const [opening, ...steps] = stepsOf(found);
  const longest = largest(steps.map((step) => timeSpent(step.spans)));
  const title = shorten(run.prompt || run.run_id, 120);
  return html`${new Markup(OPENING)}
<meta http-equiv="Content-Security-Policy" content="${POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title} · bmo</title><style>${new Markup(STYLE)}</style></head>
<body><header><p class="eyebrow">bmo · run ${run.number} of session ${found.session.id} · ${run.run_id}</p>
<h1>${title}</h1>
<p>${badge(run.status)}${formatTime(found.record.startTime)} · ${run.agent} on ${run.model}, in ${run.mode} mode${formatShifts(run.shifts)}</p>
${run.error && html`<p class="error">${run.error}</p>`}${totalsOf(run)}</header>
<main>${steps.length > 0 && html`${timeChart(steps)}<div class="charts">${tokenChart(steps)}${costChart(steps)}</div>`}
<section class="story opening"><h2>Prompt</h2>${storyOf(opening?.events ?? [], describe)}</section>
${family.length > 0 && html`<section class="story family"><h2>Sub-agents</h2><table>${family.map(kinRow)}</table></section>`}
<section class="steps"><div class="columns"><span class="number">Step</span><span>What it did</span><span>Time</span><span></span>
<span class="figure">Tokens in</span><span class="figure">Out</span><span class="figure">Cost</span></div>
${steps.map((step) => stepRow(step, longest, step === steps.at(-1), describe))}</section></main>
<footer>The exact request of a step: <code>bmo debugger ${run.run_id} --request STEP</code></footer></body></html>
`;
}

function kinRow({ depth, run_id, session_id, agent, model, worktree, status, task, cost_usd }: SubagentInfo): Markup {
  return html`<tr><td>${"↳ ".repeat(depth - 1)}${badge(status)}</td>
<td>${task}<p class="rule">${agent} on ${model}${worktree && ", in a worktree"} · ${session_id}</p></td>
<td>${run_id && html`<code>bmo debugger ${run_id}</code>`}</td>
<td class="figure">${cost_usd === null ? "–" : formatCost(cost_usd)}</td></tr>`;
}

function totalsOf({ duration_ms, steps, calls, retries, usage, cost_usd }: RunSummary): Markup {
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
