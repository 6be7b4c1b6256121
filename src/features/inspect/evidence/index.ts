// Declares the reports that are read from the log: status, cues, handoff, audit, journal and incident bundles.
import * as v from "valibot";
import {
  type AgentRuntime,
  buildHandoff,
  defineFeature,
  type Feature,
  formatHandoff,
  type Operation,
  operation,
  type Run,
  status,
} from "../../../agent/index.ts";
import { count, flag, nonEmptyText } from "../../../config/fields.ts";
import type { Session } from "../../../core/events.ts";
import { formatSize, plural } from "../../../core/format.ts";
import { EVENTS_BETWEEN_SAVES } from "../../../store/folds.ts";
import type { Incident } from "./incident.ts";

// These are loaded on first use, with `require` because `render` cannot wait for an `import()`.
const loadStatuses = (): typeof import("./statuses.ts") => require("./statuses.ts");
const loadAudit = (): typeof import("./audit.ts") => require("./audit.ts");
const loadJournal = (): typeof import("./journal.ts") => require("./journal.ts");

const limit = v.optional(
  v.pipe(count, v.maxValue(200, "must be at most 200"), v.description("The most to show; 50 by default")),
  50,
);

export const evidenceFeature = defineFeature({
  name: "evidence",
  scope: "project",
  dataFiles: { "incidents/inc_[0-9a-f]{12}\\.json": "file" },
  help: { audit: ["Look back", 20], journal: ["Look back", 30], incident: ["Look back", 40] },
  create,
});

function create(agent: AgentRuntime): Feature {
  const warmedAt = new WeakMap<Session, number>();

  async function keepWarm(run: Run): Promise<void> {
    const { lastSeq } = run.session;
    if (lastSeq - (warmedAt.get(run.session) ?? 0) < EVENTS_BETWEEN_SAVES) return;
    warmedAt.set(run.session, lastSeq);
    await loadStatuses().warmFolds(agent, run);
  }

  const groups = [createSessionStatuses, createJournalOperations, createIncidentOperations];
  return { operations: groups.flatMap((build) => build(agent)), beforeRequest: keepWarm, afterRun: keepWarm };
}

function createSessionStatuses(agent: AgentRuntime): Operation[] {
  const route = (name: string): string => `GET /v1/sessions/{id=session}/${name}`;
  return [
    status({
      summary: "Show a session's state, tokens, cost and capsule",
      input: v.object({}),
      names: {
        cli: "session status",
        slash: "status",
        tool: "get_session_observability",
        http: route("observability"),
      },
      onSession: true,
      run: (_, { session }) => loadStatuses().buildObservability(agent, session),
      render: (observed) => loadStatuses().renderObservability(observed),
    }),
    status({
      summary: "Show who acts next in a session, on what, and how",
      input: v.object({}),
      names: { cli: "session cues", slash: "cue-ledger", tool: "get_run_cue_ledger", http: route("run-cue-ledger") },
      onSession: true,
      run: (_, { session }) => loadStatuses().buildCueLedger(session, agent.features),
      render: (ledger) => loadStatuses().renderCueLedger(ledger),
    }),
    status({
      summary: "Sum up a session for a successor; /handoff begins one from it",
      input: v.object({}),
      names: { cli: "session capsule", slash: "handoff", tool: "get_session_capsule", http: route("capsule") },
      onSession: true,
      run: (_, { session }) => buildHandoff(session, agent.features),
      render: (capsule) => formatHandoff(capsule),
      seeds: (capsule) => (capsule.goal === null ? undefined : formatHandoff(capsule)),
    }),
    status({
      summary: "Show who allowed or refused what in a session, and by which rule",
      input: v.object({
        from: v.optional(
          v.pipe(count, v.description("The number of the first entry; by default the latest are shown")),
        ),
        limit,
        refused: flag("Only what was refused"),
      }),
      names: { cli: "audit", slash: "audit", tool: "get_permission_audit", http: route("audit") },
      onSession: true,
      run: (page, { session }) => loadAudit().buildAudit(agent, session, page),
      render: (audit) => loadAudit().renderAudit(audit),
    }),
  ];
}

function createJournalOperations(agent: AgentRuntime): Operation[] {
  const day = (which: string): v.GenericSchema<string | undefined> =>
    v.optional(v.pipe(nonEmptyText, v.description(`The ${which} local date: YYYY-MM-DD, today or yesterday`)));
  return [
    status({
      summary: "Show the latest lines of this project's journal",
      input: v.object({ limit }),
      names: {
        cli: "config show-journal",
        slash: "journal",
        tool: "get_journal_posture",
        http: "GET /v1/posture/journal",
      },
      run: (input) => loadJournal().buildRecentJournal(agent, input.limit),
      render: (journal) => loadJournal().renderRecentJournal(journal),
    }),
    operation({
      summary: "Print the dated story of all this project's sessions, or of one, as Markdown or JSON",
      input: v.object({ since: day("first"), until: day("last") }),
      names: { cli: "journal export" },
      onSession: true,
      run: (range, call) => loadJournal().buildJournal(agent, range, call.sessionName && call.session.id),
      render: (journal) => loadJournal().renderJournal(journal),
    }),
  ];
}

function createIncidentOperations(agent: AgentRuntime): Operation[] {
  const summary = "Write a redacted bundle for a bug report";
  const render = ({ path, bytes, events, has_content }: Incident): string =>
    `Wrote ${path} (${formatSize(bytes)}, ${plural(events, "event")}).\n` +
    `It holds ${has_content ? "" : "no "}prompts, answers, commands ${has_content ? "and" : "or"} file contents. ` +
    "Nothing was sent anywhere. Read it before you post it.";
  return [
    operation({
      summary,
      input: v.object({
        file: v.optional(nonEmptyText),
        content: flag("Include prompts, answers, commands and tool results"),
      }),
      names: { cli: "incident [file]", slash: "incident [file]" },
      onSession: true,
      run: async (input, call) => (await import("./incident.ts")).writeIncident(agent, call, input),
      render,
    }),
    // Where the bundle goes, and whether it holds content, are not the model's to choose.
    operation({
      summary,
      input: v.object({}),
      names: { tool: "create_incident" },
      run: async (_, call) => (await import("./incident.ts")).writeIncident(agent, call, {}),
      render,
    }),
  ];
}
