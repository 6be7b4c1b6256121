// The permission audit says who allowed or refused what in a session, a page at a time.
import type { AgentRuntime } from "../../../agent/index.ts";
import type { Decision, Events, Session } from "../../../core/events.ts";
import { excerptLine, formatTable, formatTime, plural, takeWhileFits } from "../../../core/format.ts";
import { describeGrant } from "../../../policy/grants.ts";
import { createSeries, type NumberedEntry } from "./series.ts";

/** The limits are in characters, and keep a page within what a tool result may hold. */
const MAX_LENGTH = { entries: 40_000, grants: 8000 };

interface AuditDecision {
  outcome: "allowed" | "refused" | "granted";
  by: Decision["by"];
  action: string;
  rule: string;
  tool: string | null;
  call_id: string | null;
  /** This is the session of the sub-agent that made the call. */
  child_id?: string;
}

interface AuditEntry extends AuditDecision {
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
  /** These are the `from` of the pages on either side, where there are any. */
  previous: number | null;
  next: number | null;
  /** Every session of this project may do these things unasked. */
  project_grants: string[];
}

const toDecisions = ({ callId, tool, decisions, from }: Events["permission.decided"]): AuditDecision[] =>
  decisions.map(({ allowed, by, action, rule }) => {
    const outcome = allowed ? "allowed" : "refused";
    return { outcome, by, action, rule, tool: tool || null, call_id: callId, ...(from && { child_id: from.child }) };
  });

const allDecisions = createSeries<AuditDecision>("audit", {
  "permission.decided": toDecisions,
  "grant.given": ({ grants, scope }, folder) =>
    grants.map((grant) => {
      const [action, rule] = [describeGrant(grant, folder), `remembered for this ${scope}`];
      return { outcome: "granted", by: "user", action, rule, tool: null, call_id: null };
    }),
});

const refusals = createSeries<AuditDecision>("auditRefusals", {
  "permission.decided": (data) => toDecisions(data).filter(({ outcome }) => outcome === "refused"),
});

export function buildAudit(
  { log, workspace }: AgentRuntime,
  session: Session,
  { from, limit, refused = false }: { from?: number; limit: number; refused?: boolean },
): Audit {
  const chosen = refused ? refusals : allDecisions;
  const count = chosen.total(session);
  const start = from ?? Math.max(1, count - limit + 1);
  const page = chosen.from(session, start).take(limit).map(toEntry).toArray();
  const entries = from
    ? takeWhileFits(page, MAX_LENGTH.entries)
    : takeWhileFits(page.reverse(), MAX_LENGTH.entries).reverse();
  const first = entries[0]?.number ?? count + 1;
  const after = first + entries.length;
  const grants = log
    .projectGrants(workspace.root)
    .map((grant) => excerptLine(describeGrant(grant, workspace.root), 200));
  return {
    source: "log",
    session_id: session.id,
    only_refused: refused,
    total: allDecisions.total(session),
    refused: refusals.total(session),
    entries,
    previous: first > 1 ? Math.max(1, first - (entries.length || limit)) : null,
    next: after <= count ? after : null,
    project_grants: takeWhileFits(grants, MAX_LENGTH.grants),
  };
}

function toEntry({ number, entry, event: { seq, run_id, time } }: NumberedEntry<AuditDecision>): AuditEntry {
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
