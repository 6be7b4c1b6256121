// A toolbox holds the tools of one run. It says which are listed or withheld, and finds the tool for a call.
import * as v from "valibot";
import { nonEmptyText } from "../../config/fields.ts";
import { toOwnMcpName } from "../../config/tool-names.ts";
import { getErrorMessage } from "../../core/errors.ts";
import type { Session } from "../../core/events.ts";
import { findMisspelt, shorten } from "../../core/format.ts";
import type { ToolCall } from "../../core/message.ts";
import type { ChosenModel, ToolSpec } from "../../core/model.ts";
import type { Feature, LateTools } from "../feature.ts";
import type { AgentProfile } from "../model.ts";
import type { Listing, Operation } from "../operation.ts";
import type { Run } from "../run.ts";
import { type AgentRuntime, findSession } from "../runtime.ts";
import { createHelpTool } from "./help.ts";
import { checkArguments, parseArguments, toToolSpec } from "./input.ts";
import { correctArguments, correctToolName, stripNamespace, unwrapToolCall } from "./slips.ts";

interface ToolLimits {
  disabled: readonly string[];
  resident: readonly string[];
  /** This is the agent's whole tool set, if it has one. */
  allowed: readonly string[] | undefined;
}

/**
 * A model's call comes to a tool with its input, a rule against that tool, or an error. `tool` is the real name, whatever
 * the model wrote, and `notice` tells the model where its arguments were not taken at their word.
 */
export type ToolResolution = { tool: string } & (
  | { operation: Operation; input: unknown; notice?: string }
  | { withheldBy: string }
  | { error: string }
);

/** Another program brings this call's tool, and may have to start first. */
export interface PendingResolution {
  tool: string;
  settle(signal: AbortSignal): Promise<ToolResolution>;
}

interface Entry {
  name: string;
  operation: Operation;
  listing: Listing | undefined;
  withheldBy?: string;
  /** The program that brings the tool knows it by this name. */
  originalName?: string;
}

/** Late tools join these lists as they arrive. */
export interface Toolbox {
  specs: ToolSpec[];
  /** The system prompt lists these names, less those that are unavailable when it is built. */
  index: string[];
  /** Only `tool_help` reveals these names. */
  unlisted: string[];
  withheld: { name: string; rule: string }[];
  /** Lists the tools that cannot work here at present, with the reasons. It may look at the disk. */
  listUnavailable(run: Pick<Run, "isAttended">): { name: string; reason: string }[];
  /** Waits for the late tools that a search for these words could find, and says what the searcher should know. */
  gather(words: string[], signal: AbortSignal): Promise<string[]>;
  /** Waits for the late tools that the user wants in every request. */
  expectResidents(signal: AbortSignal): Promise<void>;
  resolve(call: ToolCall): ToolResolution | PendingResolution;
}

const TOOL_CALL: ToolSpec = {
  name: "tool_call",
  description: "Call a tool found through tool_help.",
  parameters: {
    type: "object",
    properties: { name: { type: "string" }, args: { type: "object" } },
    required: ["name", "args"],
  },
};

interface ToolSource {
  tools: Operation[];
  features: Feature[];
}

/** Lists the operations that are tools, in the form that a model gets them. */
export function listTools(agent: AgentRuntime): Operation[] {
  const tools = agent.features.flatMap((feature) => feature.operations ?? []).filter((each) => each.names.tool);
  return tools.map((tool) => (tool.isStatus ? toStatusTool(tool, (id) => findSession(agent, id)) : tool));
}

/** `depth` says how far below the user's own run the tools are used. */
export function createToolbox(
  agent: AgentRuntime,
  profile: AgentProfile,
  model: ChosenModel,
  depth: number = 0,
): Toolbox {
  const { disabled_tools: disabled, resident_tools: resident } = agent.config.options;
  const tools = listTools(agent).filter(({ maxDepth = depth }) => depth <= maxDepth);
  return openToolbox({ tools, features: agent.features }, model, {
    disabled,
    resident,
    allowed: profile.tools.allowed,
  });
}

/** Without a model, the calls are another program's. */
export function openToolbox(given: ToolSource, model: ChosenModel | undefined, limits: ToolLimits): Toolbox {
  const { tools, features } = given;
  const sources = features.flatMap((feature) => feature.lateTools ?? []);
  const findSource = (name: string): LateTools | undefined => sources.find(({ prefix }) => name.startsWith(prefix));
  const usable = sources.filter(({ prefix }) => limits.allowed?.some((name) => name.startsWith(prefix)) ?? true);
  const help = createHelpTool(() => offered().map(({ operation }) => operation), gather);
  let residentsArrived: Promise<unknown> | undefined;

  function ruleAgainst(name: string): string | undefined {
    if (isAmong(name, limits.disabled)) return "options.disabled_tools";
    const isGateway = name === "tool_help" || name === TOOL_CALL.name;
    return limits.allowed && !isAmong(name, limits.allowed) && !isGateway ? "not among this agent's tools" : undefined;
  }

  function toEntry({ operation, withheldBy, originalName }: Omit<Entry, "name" | "listing">): Entry {
    const name = operation.names.tool ?? "";
    const listed = isAmong(name, limits.resident) ? "resident" : operation.listing;
    const listing = typeof listed === "function" ? model && listed(model) : listed;
    return { name, operation, listing, originalName, withheldBy: ruleAgainst(name) ?? withheldBy };
  }

  const own = tools.map((operation) => toEntry({ operation }));
  const entries = (): Entry[] => [...own, ...sources.flatMap((source) => source.known().map(toEntry))];
  const offered = (): Entry[] => entries().filter((entry) => !entry.withheldBy);
  const listedAs = (listing?: Listing): Entry[] => offered().filter((entry) => entry.listing === listing);
  const withHelp = (): Entry[] => [...entries(), toEntry({ operation: help })];

  async function gather(words: string[], signal: AbortSignal): Promise<string[]> {
    return (await Promise.all(usable.map((source) => source.gather(words, signal)))).flat();
  }

  /** Lists the tools that a name may mean. A tool that really has the name wins over an alias. */
  function listMeant(called: string): string[] {
    if (own.some(({ name }) => name === called)) return [called];
    const bare = stripNamespace(called);
    const names = [...withHelp().map(({ name }) => name), TOOL_CALL.name];
    if (names.includes(bare)) return [bare];
    if (findSource(bare)) return [bare.split("__").length > 2 ? toOwnMcpName(bare) : bare];
    const namesakes = offered().filter(({ originalName }) => originalName === bare);
    return namesakes.length > 0 ? namesakes.map(({ name }) => name) : [correctToolName(bare, names)];
  }

  function resolve(called: string, written: unknown): ToolResolution | PendingResolution {
    const [tool = called, ...rivals] = listMeant(called);
    if (rivals.length > 0) {
      return {
        tool: called,
        error: `${called} could be ${[tool, ...rivals].join(" or ")}. Call one by its whole name.`,
      };
    }
    const rule = tool === TOOL_CALL.name || findSource(tool) ? ruleAgainst(tool) : undefined;
    if (rule) return { tool, withheldBy: rule };
    if (tool === TOOL_CALL.name) return unwrap(written);
    const source = findSource(tool);
    if (!source) return lookUp(tool, called, written, []);
    return { tool, settle: async (signal) => lookUp(tool, called, written, await source.expect([tool], signal)) };
  }

  function unwrap(written: unknown): ToolResolution | PendingResolution {
    const tool = TOOL_CALL.name;
    try {
      const inner = unwrapToolCall(parseArguments(written));
      if (inner && listMeant(inner.name)[0] !== tool) return resolve(inner.name, inner.args);
      return { tool, error: "tool_call needs the name of another tool, and its args. Call it again with both." };
    } catch (error) {
      return { tool, error: `${tool} did not run: ${getErrorMessage(error)}` };
    }
  }

  function lookUp(tool: string, called: string, written: unknown, obstacles: string[]): ToolResolution {
    const found = withHelp().find(({ name }) => name === tool);
    if (!found) return { tool, error: obstacles.join("\n") || unknownTool(tool, offered()) };
    const { operation, withheldBy } = found;
    if (withheldBy) return { tool, withheldBy };
    try {
      const { args, notice } = correctArguments(operation, called, parseArguments(written));
      return { tool, operation, input: checkArguments(operation, args), notice };
    } catch (error) {
      return { tool, error: `${tool} did not run: ${getErrorMessage(error)}` };
    }
  }

  function listUnavailable(run: Pick<Run, "isAttended">): { name: string; reason: string }[] {
    // The user has asked for a resident tool. Tools that share one check have it made once.
    const optional = own.filter(({ listing, withheldBy }) => listing !== "resident" && !withheldBy);
    return [...Map.groupBy(optional, ({ operation }) => operation.whyUnavailable)].flatMap(([check, sharers]) => {
      const reason = check?.(run);
      return reason ? sharers.map(({ name }) => ({ name, reason })) : [];
    });
  }

  function specs(): ToolSpec[] {
    const isAllResident = usable.length === 0 && offered().every(({ listing }) => listing === "resident");
    const gateway = limits.allowed && isAllResident ? [] : [toToolSpec(help), TOOL_CALL];
    const resident = listedAs("resident").map(({ operation }) => toToolSpec(operation));
    return [...resident, ...gateway.filter(({ name }) => !ruleAgainst(name))];
  }

  return {
    get specs() {
      return specs();
    },
    get index() {
      return listedAs("indexed").map(({ name }) => name);
    },
    get unlisted() {
      return listedAs(undefined).map(({ name }) => name);
    },
    get withheld() {
      return withHelp().flatMap(({ name, withheldBy }) => (withheldBy ? [{ name, rule: withheldBy }] : []));
    },
    listUnavailable,
    gather,
    async expectResidents(signal) {
      const wanted = limits.resident.filter((name) => findSource(name) && !ruleAgainst(name));
      if (wanted.length === 0) return;
      residentsArrived ??= Promise.all(usable.map((source) => source.expect(wanted, signal)));
      await residentsArrived;
    },
    resolve: (call) => resolve(call.name, call.arguments),
  };
}

/** The config keeps tools' names in lower case. */
function isAmong(name: string, names: readonly string[]): boolean {
  return names.includes(name.toLowerCase());
}

function unknownTool(tool: string, offered: Entry[]): string {
  // A name that is merely the least unlike would send the model to the wrong tool.
  const closest = findMisspelt(tool, [...offered.map(({ name }) => name), "tool_help"]);
  const advice = closest ? `The nearest is ${closest}; tool_help finds more.` : "tool_help finds tools by purpose.";
  return `There is no tool "${shorten(tool, 80)}". ${advice}`;
}

const session_id = v.optional(v.pipe(nonEmptyText, v.description("Another session of this project")));

/** Turns a status into a tool, which answers in JSON and may be asked about another session. */
function toStatusTool(status: Operation, findSession: (id: string) => Session): Operation {
  const asJson = { ...status, render: (output: unknown): string => JSON.stringify(output), exitCode: undefined };
  if (!status.onSession) return asJson;
  const { entries } = status.input as v.GenericSchema & { entries: v.ObjectEntries };
  return {
    ...asJson,
    input: v.object({ ...entries, session_id }),
    prepare(given, call) {
      const { session_id: id, ...input } = given as { session_id?: string };
      if (!id) return status.prepare(input, call);
      // A spread would look for the call's own session, and there may be none.
      const elsewhere = Object.create(call, { session: { value: findSession(id) }, sessionName: { value: id } });
      return status.prepare(input, elsewhere);
    },
  };
}
