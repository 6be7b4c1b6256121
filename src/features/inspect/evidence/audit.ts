import type { AgentRuntime } from "../../../agent/index.ts";
import type { Decision, Events, Session } from "../../../core/events.ts";
import { excerptLine, formatTable, formatTime, plural, takeWhileFits } from "../../../core/format.ts";
import { describeGrant } from "../../../policy/grants.ts";
import { type Numbered, series } from "./series.ts";

/** In characters, which keeps a page within what a tool result may hold. */
const ROOM = { entries: 40_000, grants: 8000 };

interface Ruling {
  outcome: "allowed" | "refused" | "granted";
  by: Decision["by"];
  action: string;
  rule: string;
  tool: string | null;
  call_id: string | null;
  /** The session of the sub-agent that made the call. */
  child_id?: string;
}

interface AuditEntry extends Ruling {
  number: number;
  seq: number;
  run_id: string | null;
  time: string;
}

export interface Audit {
  source: "log";
  session_id: string;
  only_refused: boolean;
  total: number;
  refused: number;
  entries: AuditEntry[];
  /** The `from` of the pages on either side, where there are any. */
  previous: number | null;
  next: number | null;
  /** What every session of this project may do unasked. */
  project_grants: string[];
}

const decided = ({ callId, tool, decisions, from }: Events["permission.decided"]): Ruling[] =>
  decisions.map(({ allowed, by, action, rule }) => {
    const outcome = allowed ? "allowed" : "refused";
    return { outcome, by, action, rule, tool: tool || null, call_id: callId, ...(from && { child_id: from.child }) };
  });

const rulings = series<Ruling>("audit", {
  "permission.decided": decided,
  "grant.given": ({ grants, scope }, folder) =>
    grants.map((grant) => {
      const action = describeGrant(grant, folder);
      return {
        outcome: "granted",
        by: "user",
        action,
        rule: `remembered for this ${scope}`,
        tool: null,
        call_id: null,
      };
    }),
});

const refusals = series<Ruling>("auditRefusals", {
  "permission.decided": (data) => decided(data).filter(({ outcome }) => outcome === "refused"),
});

export function audit(
  { log, workspace }: AgentRuntime,
  session: Session,
  { from, limit, refused = false }: { from?: number; limit: number; refused?: boolean },
): Audit {
  const chosen = refused ? refusals : rulings;
  const count = chosen.total(session);
  const start = from ?? Math.max(1, count - limit + 1);
  const page = chosen.from(session, start).take(limit).map(entryOf).toArray();
  const entries = from ? takeWhileFits(page, ROOM.entries) : takeWhileFits(page.reverse(), ROOM.entries).reverse();
  const first = entries[0]?.number ?? count + 1;
  const after = first + entries.length;
  const grants = log
    .projectGrants(workspace.root)
    .map((grant) => excerptLine(describeGrant(grant, workspace.root), 200));
  return {
    source: "log",
    session_id: session.id,
    only_refused: refused,
    total: rulings.total(session),
    refused: refusals.total(session),
    entries,
    previous: first > 1 ? Math.max(1, first - (entries.length || limit)) : null,
    next: after <= count ? after : null,
    project_grants: takeWhileFits(grants, ROOM.grants),
  };
}

function entryOf({ number, entry, event: { seq, run_id, time } }: Numbered<Ruling>): AuditEntry {
  const words = { action: excerptLine(entry.action, 2000), rule: excerptLine(entry.rule, 300) };
  return { number, seq, run_id, time: new Date(time).toISOString(), ...entry, ...words };
}

export function renderAudit(audit: Audit): string {
  const { session_id, total, refused, entries, previous, next, project_grants } = audit;
  const rows = entries.map(({ number, time, outcome, by, action, rule, child_id }) => {
    const what = `${child_id ? `sub-agent ${child_id}: ` : ""}${action}  (${rule})`;
    return [String(number), formatTime(Date.parse(time)), `${outcome} by ${by}`, what];
  });
  const flags = audit.only_refused ? "--refused --from" : "--from";
  const paging = [previous && `Earlier: ${flags}=${previous}.`, next && `Later: ${flags}=${next}.`].filter(Boolean);
  const parts = [
    total > 0 ? `${plural(total, "decision")} in ${session_id}, ${refused} refused.` : "Nothing has been decided yet.",
    formatTable(rows),
    paging.join(" "),
    project_grants.length > 0 && ["Always allowed in this project:", ...project_grants].join("\n  "),
  ];
  return parts.filter(Boolean).join("\n\n");
}
