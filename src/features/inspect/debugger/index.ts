// `bmo debugger` shows a past run as a list of events, as an HTML page, or as the request of one step.
import * as v from "valibot";
import { type AgentRuntime, defineFeature, type Feature, operation, status } from "../../../agent/index.ts";
import { count, nonEmptyText } from "../../../config/fields.ts";

/** `render` cannot wait for an `import()`, so the ledger is loaded with `require`. */
const loadLedger = (): typeof import("./ledger.ts") => require("./ledger.ts");

const MAX_EVENTS = 1000;

const run = v.optional(v.pipe(nonEmptyText, v.description("A run's id, or its number in the session")));
const after = v.optional(v.pipe(v.number(), v.integer(), v.minValue(0), v.description("Begin after this seq")), 0);
const limit = v.optional(v.pipe(count, v.maxValue(MAX_EVENTS), v.description("The most events to give")), 200);

export const debuggerFeature = defineFeature({
  name: "debugger",
  scope: "project",
  help: { debugger: ["Look back", 10] },
  create,
});

function create(agent: AgentRuntime): Feature {
  const ledger = status({
    summary: "Show what happened in a run, in order",
    input: v.object({ run, after, limit }),
    names: {
      cli: "debugger [run]",
      slash: "debugger [run]",
      tool: "get_agent_run_events",
      http: "GET /v1/agent-runs/{id=run}/events",
    },
    onSession: true,
    run: (input, call) => loadLedger().buildRunLedger(agent, input, call),
    render: (output) => loadLedger().renderRunLedger(output),
  });

  // These two are operations of their own, with no name as a tool or a route, so that only the user has them.
  const page = operation({
    summary: "Write a run as one HTML page",
    input: v.object({ run, file: nonEmptyText }),
    names: { cli: "debugger --html <file>", slash: "debugger --html <file>" },
    onSession: true,
    run: async (input, call) => (await import("./page/index.ts")).writeRunPage(agent, input, call),
    render: ({ run_id, file }) => `Wrote ${run_id} to ${file}. It holds the run's prompts, code and output.`,
  });

  const request = operation({
    summary: "Print the request that the model got at a step",
    input: v.object({ run, step: nonEmptyText }),
    names: { cli: "debugger --request <step>", slash: "debugger --request <step>" },
    onSession: true,
    run: async (input, call) => (await import("./request.ts")).rebuildStepRequest(agent, input, call),
    render: ({ caveat, body }) => [caveat, JSON.stringify(body, null, 2)].filter(Boolean).join("\n"),
    exitCode: ({ is_exact }) => (is_exact ? 0 : 1),
  });

  return { operations: [ledger, page, request] };
}
