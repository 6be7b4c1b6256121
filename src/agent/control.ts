import { existsSync } from "node:fs";
import * as v from "valibot";
import { count, nonEmptyText, oneOf } from "../config/fields.ts";
import type { Config } from "../config/schema.ts";
import { Problem, UsageProblem } from "../core/errors.ts";
import { CHOICES } from "../core/events.ts";
import { type Feature, MODES } from "../core/feature.ts";
import type { Mask } from "../core/mask.ts";
import { type ChosenModel, EFFORTS } from "../core/model.ts";
import { bookkeeping, type Call, type Operation, operation } from "../core/operation.ts";
import { isWithin } from "../core/paths.ts";
import type { Rules } from "../policy/rules.ts";
import type { Log } from "../store/log.ts";
import type { StoredSession } from "../store/session.ts";
import type { Workspace } from "../workspace/workspace.ts";
import { promptContent } from "./attachments.ts";
import { conversation } from "./conversation.ts";
import { Gate } from "./gate.ts";
import { openQuestions } from "./questions.ts";
import type { RunResult } from "./result.ts";
import { runPrompt } from "./run.ts";
import { openToolbox } from "./toolbox.ts";

export interface AgentParts {
  config: Config;
  rules: Rules;
  log: Log;
  mask: Mask;
  workspace: Workspace;
  features: Feature[];
  chooseModel(name: string | undefined): ChosenModel;
  spillFolder(sessionId: string): string;
}

const runSettings = {
  model: v.optional(nonEmptyText),
  effort: v.optional(oneOf(EFFORTS)),
  agent: v.optional(nonEmptyText, "coder"),
  mode: v.optional(oneOf(MODES), "code"),
  max_turns: v.optional(count),
  max_cost: v.optional(v.pipe(v.number(), v.gtValue(0, "must be more than 0"))),
};

const OpenInput = v.object({ ...runSettings, continue: v.optional(v.boolean()), session: v.optional(nonEmptyText) });

const PromptInput = v.object({
  ...runSettings,
  text: v.pipe(v.string(), v.regex(/\S/, "must not be blank")),
  attach: v.optional(v.array(v.string()), []),
  /** Whether someone follows the run and will answer its questions. */
  attended: v.optional(v.boolean(), false),
});

const AnswerInput = v.object({ id: v.string(), choice: v.picklist(CHOICES), reason: v.optional(v.string()) });

type OpenInput = v.InferOutput<typeof OpenInput>;
type PromptInput = v.InferOutput<typeof PromptInput>;

/** How front ends drive the agent. The model is never offered these. */
export interface Control {
  /** Picks or begins a session, and checks that it can run with these settings. */
  open: Operation<OpenInput, { session_id: string; model: string }>;
  prompt: Operation<PromptInput, RunResult>;
  cancel: Operation<unknown, unknown>;
  answer: Operation<v.InferOutput<typeof AnswerInput>, unknown>;
}

export function controlOf(parts: AgentParts): Control {
  return {
    open: operation({
      summary: "Begin or continue a session",
      input: OpenInput,
      names: {},
      prepare: (input) =>
        bookkeeping(() => {
          const isNew = !input.continue && !input.session;
          const session = isNew ? parts.log.create(parts.workspace.cwd) : findSession(parts, input.session);
          return { session_id: session.id, model: cast(parts, session, input).model.name };
        }),
      render: (opened) => opened.session_id,
    }),
    prompt: operation({
      summary: "Give the agent a task, and wait for its result",
      input: PromptInput,
      names: {},
      prepare: (input, call) => bookkeeping(() => prompt(parts, input, call)),
      render: (result) => result.text,
    }),
    cancel: operation({
      summary: "Interrupt the session's run, in whichever process holds it",
      input: v.object({}),
      names: {},
      prepare: (_, { session }) =>
        bookkeeping(() => session.fold(conversation).isRunOpen && session.append("run.cancel_requested", {})),
      render: () => "Cancelled.",
    }),
    answer: operation({
      summary: "Answer a question that a run is waiting on",
      input: AnswerInput,
      names: {},
      prepare: (answer, { session }) =>
        bookkeeping(() => {
          if (!session.fold(openQuestions).has(answer.id)) throw new Problem(`Question ${answer.id} is not open.`);
          return session.append("question.answered", answer);
        }),
      render: () => "Answered.",
    }),
  };
}

/** The session with this id, or without one the folder's latest. */
export function findSession({ log, workspace }: Pick<AgentParts, "log" | "workspace">, id?: string): StoredSession {
  const session = id ? log.find(id.toLowerCase()) : log.latest(workspace.cwd);
  if (!session && id) throw new UsageProblem(`There is no session ${id}. Check the id, or use -c for the latest.`);
  if (!session) throw new UsageProblem(`There is no session in ${workspace.cwd} yet. Leave out -c to begin one.`);
  if (!isWithin(workspace.root, session.folder) && existsSync(session.folder)) {
    throw new UsageProblem(`Session ${id} belongs to another project. Add --cwd ${session.folder}.`);
  }
  return session;
}

interface Cast {
  agent: Config["agents"][string];
  model: ChosenModel;
}

/** Who does the work. A session keeps a model that the user named, so its code goes nowhere new unasked. */
function cast({ config, chooseModel }: AgentParts, session: StoredSession, input: OpenInput | PromptInput): Cast {
  const agent = Object.hasOwn(config.agents, input.agent) ? config.agents[input.agent] : undefined;
  if (!agent) {
    throw new UsageProblem(`There is no agent "${input.agent}". Use one of: ${Object.keys(config.agents).join(", ")}.`);
  }
  const model = chooseModel(input.model ?? agent.model ?? session.fold(conversation).namedModel ?? config.model);
  if (input.max_cost !== undefined && !model.priced) {
    throw new UsageProblem(
      `The price of ${model.name} is unknown, so --max-cost could not hold. ` +
        "Set input_price and output_price for the model in the config, or use --max-turns.",
    );
  }
  return { agent, model };
}

async function prompt(parts: AgentParts, input: PromptInput, call: Call): Promise<RunResult> {
  const { config, rules, log, mask, workspace, features } = parts;
  const session = findSession(parts, call.session.id);
  const { agent, model } = cast(parts, session, input);
  const { mode, effort, attended } = input;
  const toolbox = openToolbox(
    features.flatMap((feature) => feature.operations ?? []),
    { disabled: config.options.disabled_tools, resident: config.options.resident_tools, allowed: agent.tools.allowed },
  );
  const gateParts = { rules, log, attended, cwd: workspace.cwd, spillFolder: parts.spillFolder(session.id) };

  const result = await runPrompt({
    session,
    content: await promptContent(workspace, input.text, input.attach),
    started: { model: model.name, modelWasNamed: input.model !== undefined, agent: input.agent, mode },
    signal: call.signal,
    equip: (signal) => ({
      session,
      signal,
      mode,
      model,
      effort,
      mask,
      toolbox,
      features,
      agentPrompt: agent.prompt,
      gate: new Gate({ session, signal, mode }, gateParts),
      maxTurns: input.max_turns ?? Number.POSITIVE_INFINITY,
      maxCost: input.max_cost ?? Number.POSITIVE_INFINITY,
    }),
  });
  return { ...result, files_changed: result.files_changed.map(workspace.show) };
}
