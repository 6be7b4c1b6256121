// Lists, searches and exports sessions, without changing them.
import * as v from "valibot";
import { type AgentRuntime, type Operation, operation } from "../../../agent/index.ts";
import { count, nonEmptyText } from "../../../config/fields.ts";
import { UsageProblem } from "../../../core/errors.ts";
import type { Event, Session } from "../../../core/events.ts";
import { type Choice, formatCodeBlock, formatTime, plural } from "../../../core/format.ts";
import { getText } from "../../../core/message.ts";
import { isWithin } from "../../../core/paths.ts";
import type { Log, SessionRow } from "../../../store/log.ts";

interface Exported extends SessionRow {
  events: Event[];
}

const MAX_RECENT = 50;

const AGES: [unit: string, milliseconds: number][] = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
];

export function createBrowsingOperations({ log, workspace }: AgentRuntime): Operation[] {
  const limit = v.optional(v.pipe(count, v.description("The most to show; 50 by default")), 50);

  function render(rows: (SessionRow & { excerpt?: string })[]): string {
    const lines = rows.map(({ id, last_run_at, title, folder, parent_id, excerpt }) => {
      const notes = [parent_id && "branch", folder !== workspace.cwd && folder].filter(Boolean).join(", ");
      return `${id}  ${formatTime(last_run_at)}  ${title}${notes && `  (${notes})`}${excerpt ? `\n    ${excerpt}` : ""}`;
    });
    return lines.join("\n") || "No sessions.";
  }

  return [
    operation({
      summary: "List sessions, this folder's first",
      input: v.object({ limit }),
      names: { cli: "session list", slash: "session list" },
      id: "listSessions",
      run: (input) => log.list(workspace.cwd).slice(0, input.limit),
      render,
    }),
    operation({
      summary: "Find sessions by their title, prompts and answers",
      input: v.object({ query: nonEmptyText, limit }),
      names: { cli: "session search <query>", slash: "session search <query>" },
      run: (input) =>
        log
          .list(workspace.cwd)
          .values()
          .map((row) => ({ ...row, excerpt: findExcerpt(log, row, input.query) }))
          .filter((row) => row.excerpt !== undefined)
          .take(input.limit)
          .toArray(),
      render,
    }),
    operation({
      summary: "Print a session as Markdown, or with --format json its every event",
      input: v.object({}),
      names: { cli: "session export" },
      onSession: true,
      run: (_, { session }) => ({ ...requireSessionRow(log, session), events: [...session.read()] }),
      render: renderSession,
    }),
  ];
}

export function requireSessionRow(log: Log, session: Session): SessionRow {
  const row = log.describe(session.id);
  if (!row) throw new UsageProblem("This session is empty. Give it a prompt first.");
  return row;
}

/** Lists this project's latest sessions, newest first, without the one that the user is in. */
export function listRecentSessions({ log, workspace }: AgentRuntime, current: string | undefined): Choice[] {
  const rows = log.list(workspace.cwd).filter(({ id, folder }) => id !== current && isWithin(workspace.root, folder));
  const recent = rows.sort((a, b) => b.last_run_at - a.last_run_at).slice(0, MAX_RECENT);
  return recent.map(({ id, title, last_run_at, parent_id }) => {
    const turns = [...(log.find(id)?.read(["user.prompted"]) ?? [])].filter(({ data }) => !data.queued).length;
    const facts = [formatAge(last_run_at), plural(turns, "turn"), ...(parent_id ? ["branch"] : [])];
    return { value: id, label: title || id, hint: facts.join(", ") };
  });
}

function formatAge(time: number): string {
  const age = Date.now() - time;
  const [unit, length] = AGES.find(([, milliseconds]) => age >= milliseconds) ?? [];
  return unit && length ? `${plural(Math.floor(age / length), unit)} ago` : "just now";
}

/** Finds the words around the first match, in any letter case. The excerpt is empty for a match in the title. */
function findExcerpt(log: Log, row: SessionRow, query: string): string | undefined {
  const wanted = new RegExp(RegExp.escape(query), "iu");
  if (wanted.test(row.title ?? "")) return "";
  for (const event of log.find(row.id)?.read(["user.prompted", "model.replied"]) ?? []) {
    const said = getText(event.type === "user.prompted" ? event.data : event.data.message);
    const at = said.search(wanted);
    if (at >= 0)
      return said
        .slice(Math.max(0, at - 40), at + 80)
        .replace(/\s+/g, " ")
        .toWellFormed();
  }
  return undefined;
}

/** Renders the whole conversation as Markdown, including what compaction has since hidden from the model. */
function renderSession({ id, title, folder, created_at, events }: Exported): string {
  const heading = [`# ${title || id}`, `Session \`${id}\` in \`${folder}\`, begun ${formatTime(created_at)}.`];
  return [...heading, ...events.flatMap(renderEvent)].filter(Boolean).join("\n\n");
}

function renderEvent(event: Event): string[] {
  switch (event.type) {
    case "user.prompted":
      return ["## You", getText(event.data), "## bmo"];
    case "model.interrupted":
      return [event.data.text];
    case "model.replied":
      return event.data.message.content.flatMap((part) => {
        if (part.type === "tool_call") return [formatCodeBlock(`${part.name} ${part.arguments}`)];
        return part.type === "text" ? [part.text] : [];
      });
    case "call.finished":
      return [event.data.isError ? "Failed:" : "Result:", formatCodeBlock(getText(event.data))];
    case "run.ended":
      return event.data.error ? [`*${event.data.status}*`, formatCodeBlock(event.data.error)] : [];
    default:
      return [];
  }
}
