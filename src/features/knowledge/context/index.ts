// The commands that show and shrink what goes to the model: `/context`, `/compact`, `/cost` and `/tools`.
import * as v from "valibot";
import {
  type AgentRuntime,
  type Call,
  calibration,
  compactNow,
  conversation,
  costs,
  createRun,
  createToolbox,
  defineFeature,
  describeCompaction,
  estimateContents,
  estimateTokens,
  type Feature,
  findProfile,
  findSession,
  type Operation,
  operation,
  RunSettings,
  resolveModel,
  runState,
  type Spending,
  toToolSpec,
} from "../../../agent/index.ts";
import { nonEmptyText } from "../../../config/fields.ts";
import type { Compaction, Session, View } from "../../../core/events.ts";
import { plural } from "../../../core/format.ts";
import type { ToolSpec } from "../../../core/model.ts";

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

/** This is what the tools of other programs cost, in estimated tokens. */
interface LateCost {
  name: string;
  tokens_in_request: number;
  tools_on_demand: number;
  tokens_on_demand: number;
}

export const contextFeature = defineFeature({ name: "context", scope: "tree", create });

function create(agent: AgentRuntime): Feature {
  const show = operation({
    summary: "Show what fills the context window, and how it was last made smaller",
    input: v.object({}),
    names: { cli: "session context", slash: "context" },
    onSession: true,
    run: (_, call) => getStatus(call.session, agent.features),
    render: renderStatus,
  });

  const compact = operation({
    summary: "Summarise the conversation now, to free the context window",
    input: v.object({}),
    names: { cli: "session compact", slash: "compact" },
    onSession: true,
    run: async (_, call) => ({ compaction: await compactSession(agent, call) }),
    render: ({ compaction }) => (compaction ? describeCompaction(compaction) : "There is too little to summarise."),
  });

  return { operations: [show, compact, createCostOperation(), createToolsOperation(agent)] };
}

async function compactSession(agent: AgentRuntime, call: Call): Promise<Compaction | null> {
  const { run: latest } = call.session.fold(runState);
  if (!latest) return null;
  const settings = v.parse(RunSettings, { ...latest, model: latest.modelWasNamed ? latest.model : undefined });
  return compactNow(createRun(agent, { session: findSession(agent, call.session.id), settings, signal: call.signal }));
}

function getStatus(session: Session, features: Feature[]): ContextStatus {
  const { check, scales } = session.fold(calibration);
  const { frozen, messages } = session.fold(conversation);
  const { count, last } = session.fold(compactions);
  const request = { system: frozen?.system ?? "", tools: frozen?.tools ?? [], messages };
  return {
    check: check ? { model: check.model, tokens: check.tokens, threshold: check.threshold } : null,
    contents: estimateContents(request, scales.get(check?.model ?? "") ?? 1),
    late_tools: estimateLateCosts(features, session),
    compactions: count,
    last_compaction: last,
  };
}

function renderStatus({ check, contents, late_tools, compactions, last_compaction }: ContextStatus): string {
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

function createCostOperation(): Operation {
  return operation({
    summary: "Show the session's tokens and cost, by model",
    input: v.object({}),
    names: { cli: "session cost", slash: "cost" },
    onSession: true,
    run: (_, { session }) => {
      const { total, byModel } = structuredClone(session.fold(costs));
      return { ...total, models: [...byModel].map(([model, spent]) => ({ model, ...spent })) };
    },
    render({ models, ...total }) {
      const rows = models.length > 1 ? [...models, { model: "In all", ...total }] : models;
      return rows.map((row) => formatSpending(row.model, row)).join("\n") || "Nothing has been spent yet.";
    },
  });
}

function formatSpending(name: string, { usage, cost_usd }: Spending): string {
  const counts = {
    in: usage.input_tokens,
    out: usage.output_tokens,
    "read from the cache": usage.cache_read_tokens,
    "written to the cache": usage.cache_write_tokens,
  };
  const tokens = Object.entries(counts).filter(([, count]) => count > 0);
  const listed = tokens.map(([kind, count]) => `${count.toLocaleString("en")} ${kind}`).join(", ");
  const cost = cost_usd === null ? "cost unknown" : `$${cost_usd.toFixed(4)}`;
  return `${name}: ${cost}\n  tokens: ${listed || "not reported"}`;
}

function createToolsOperation(agent: AgentRuntime): Operation {
  return operation({
    summary: "List the tools that the model has",
    input: v.object({ agent: v.optional(nonEmptyText), model: v.optional(nonEmptyText) }),
    names: { slash: "tools" },
    run: async ({ agent: named, model }, call) => {
      const session = findSession(agent, call.session.id);
      const settings = v.parse(RunSettings, { model, agent: named ?? session.fold(runState).run?.agent });
      const toolbox = createToolbox(
        agent,
        findProfile(agent.config, settings.agent),
        resolveModel(agent, session, settings),
      );
      const notes = await toolbox.gather([], call.signal);
      const { specs, index, unlisted, withheld: disabled } = toolbox;
      const unavailable = toolbox.listUnavailable({ isAttended: true });
      const indexed = index.filter((tool) => !unavailable.some(({ name }) => name === tool));
      const late_tools = estimateLateCosts(agent.features, session);
      return { resident: specs.map((spec) => spec.name), indexed, unlisted, disabled, unavailable, late_tools, notes };
    },
    render({ resident, indexed, unlisted, disabled, unavailable, late_tools, notes }) {
      const byRule = [...Map.groupBy(disabled, (tool) => tool.rule)];
      const byReason = [...Map.groupBy(unavailable, (tool) => tool.reason)];
      const groups: [string, string[]][] = [
        ["In every request", resident],
        ["Named in the index", indexed],
        ["Found through tool_help", unlisted],
        ...byRule.map(([rule, tools]): [string, string[]] => [`Disabled (${rule})`, tools.map((tool) => tool.name)]),
        ...byReason.map(([reason, tools]): [string, string[]] => [
          `Not offered (${reason})`,
          tools.map((tool) => tool.name),
        ]),
      ];
      const filled = groups.filter(([, names]) => names.length > 0);
      const lists = filled.map(([heading, names]) => `${heading}:\n  ${names.join(", ")}`);
      return [...lists, ...late_tools.map(describeLateCost), ...notes].join("\n");
    },
  });
}

function estimateLateCosts(features: Feature[], session: Session): LateCost[] {
  const { frozen } = session.fold(conversation);
  const sources = features.flatMap((feature) => feature.lateTools ?? []);
  return sources.map(({ label, prefix, known }) => {
    const section = frozen?.briefings.find(({ topic }) => topic === label)?.text ?? "";
    const resident = frozen?.tools.filter(({ name }) => name.startsWith(prefix)) ?? [];
    const offered = known().flatMap(({ operation, withheldBy }) => (withheldBy ? [] : [toToolSpec(operation)]));
    const onDemand = offered.filter((spec) => resident.every(({ name }) => name !== spec.name));
    return {
      name: label,
      tokens_in_request: estimateTokens(section) + estimateToolTokens(resident),
      tools_on_demand: onDemand.length,
      tokens_on_demand: estimateToolTokens(onDemand),
    };
  });
}

function estimateToolTokens(specs: ToolSpec[]): number {
  return estimateTokens(specs.map((spec) => JSON.stringify(spec)).join(","));
}

function describeLateCost({ name, tokens_in_request, tools_on_demand, tokens_on_demand }: LateCost): string {
  const share = tokens_in_request > 0 ? `about ${tokens_in_request}` : "no";
  const sent = `${name} took ${share} tokens of the last request.`;
  if (tools_on_demand === 0) return sent;
  return `${sent} Left out until asked for: ${plural(tools_on_demand, "tool")}, about ${tokens_on_demand} tokens.`;
}
