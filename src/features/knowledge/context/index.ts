import * as v from "valibot";
import {
  type AgentRuntime,
  type Call,
  calibration,
  compactNow,
  conversation,
  createRun,
  defineFeature,
  describeCompaction,
  estimateContents,
  type Feature,
  findSession,
  operation,
  RunSettings,
  runState,
} from "../../../agent/index.ts";
import type { Compaction, Session, View } from "../../../core/events.ts";
import { costOperation } from "./cost.ts";
import { describeLateCost, type LateCost, lateCosts } from "./late-tools.ts";
import { toolsOperation } from "./tools.ts";

const compactions: View<{ count: number; last: Compaction | null }> = {
  name: "compactions",
  initial: () => ({ count: 0, last: null }),
  on: {
    "context.compacted": (state, { messages: _, ...last }) => Object.assign(state, { count: state.count + 1, last }),
  },
};

interface ContextStatus {
  check: { model: string; tokens: number; threshold: number | null } | null;
  contents: Record<string, number>;
  late_tools: LateCost[];
  compactions: number;
  last_compaction: Compaction | null;
}

export const contextFeature = defineFeature({
  name: "context",
  scope: "tree",
  create,
});

function create(agent: AgentRuntime): Feature {
  const show = operation({
    summary: "Show what fills the context window, and how it was last made smaller",
    input: v.object({}),
    names: { cli: "session context", slash: "context" },
    onSession: true,
    run: (_, call) => statusOf(call.session, agent.features),
    render,
  });

  const compact = operation({
    summary: "Summarise the conversation now, to free the context window",
    input: v.object({}),
    names: { cli: "session compact", slash: "compact" },
    onSession: true,
    run: async (_, call) => ({ compaction: await compactSession(agent, call) }),
    render: ({ compaction }) => (compaction ? describeCompaction(compaction) : "There is too little to summarise."),
  });

  return { operations: [show, compact, costOperation, toolsOperation(agent)] };
}

async function compactSession(agent: AgentRuntime, call: Call): Promise<Compaction | null> {
  const { run: latest } = call.session.fold(runState);
  if (!latest) return null;
  const settings = v.parse(RunSettings, { ...latest, model: latest.modelWasNamed ? latest.model : undefined });
  return compactNow(createRun(agent, { session: findSession(agent, call.session.id), settings, signal: call.signal }));
}

function statusOf(session: Session, features: Feature[]): ContextStatus {
  const { check, scales } = session.fold(calibration);
  const { frozen, messages } = session.fold(conversation);
  const { count, last } = session.fold(compactions);
  const request = { system: frozen?.system ?? "", tools: frozen?.tools ?? [], messages };
  return {
    check: check ? { model: check.model, tokens: check.tokens, threshold: check.threshold } : null,
    contents: estimateContents(request, scales.get(check?.model ?? "") ?? 1),
    late_tools: lateCosts(features, session),
    compactions: count,
    last_compaction: last,
  };
}

function render({ check, contents, late_tools, compactions, last_compaction }: ContextStatus): string {
  if (!check) return "Nothing has been sent yet.";
  const budget = check.threshold
    ? `${Math.round((100 * check.tokens) / check.threshold)}% of the ${check.threshold} at which it is compacted`
    : "in a window of unknown size";
  return [
    `The last request to ${check.model} was about ${check.tokens} tokens, ${budget}.`,
    ...Object.entries(contents).map(([name, tokens]) => `${String(tokens).padStart(9)}  ${name}`),
    ...late_tools.map(describeLateCost),
    last_compaction ? `Compaction ${compactions}. ${describeCompaction(last_compaction)}` : "Not compacted so far.",
  ].join("\n");
}
