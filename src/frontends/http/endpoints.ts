import * as v from "valibot";
import { version } from "../../../package.json";
import { type Call, type Operation, operation, type Project, PromptText, RunSettings } from "../../api/index.ts";
import { UsageProblem } from "../../core/errors.ts";
import { eventStream } from "./events.ts";
import { openApiOf } from "./openapi.ts";
import { type Endpoint, type Route, routesOf } from "./routes.ts";
import type { Message, Runs } from "./runs.ts";

const { model, effort, agent, mode, max_turns, max_cost } = RunSettings.entries;

/** Without defaults, which would hide the server's own settings. */
export const SettingsInput = v.object({
  model,
  effort,
  agent: v.optional(agent.wrapped),
  mode: v.optional(mode.wrapped),
  max_turns,
  max_cost,
});

const OrderInput = v.object({
  ...SettingsInput.entries,
  wait: v.optional(v.pipe(v.boolean(), v.description("Answer with the run's result, once it has ended")), false),
});

const MessageInput = v.object({ ...PromptText.entries, ...OrderInput.entries });

const RUN_REPLIES: Endpoint["replies"] = [
  [202, "The session_id and run_id, and whether the run was steered"],
  [200, "With wait, the run's result"],
];

const position = v.pipe(v.number(), v.safeInteger(), v.minValue(0), v.description("The last event already seen"));

/** Every operation with an `http` name, and those that exist only here. Event streams end at `closing`. */
export function routesFor(project: Project, runs: Runs, closing: AbortSignal): Route[] {
  const sessionRoutes = project.listSessionRoutes();
  const routes: Route[] = routesOf([
    { operation: own("GET /v1/health", "Say that the server is up", v.object({}), () => ({ status: "ok", version })) },
    { operation: own("GET /v1/openapi.json", "Describe every route", v.object({}), () => openApiOf(routes)) },
    ...sessionRoutes
      .filter(({ id }) => id === "createSession")
      .map((each): Endpoint => ({ operation: each, replies: [[201, "The new session"]] })),
    messages(runs),
    modeChoice(project, runs),
    ...project.operations.filter((each) => each.prompts && each.names.http).map((each) => withTask(each, runs)),
    events(project, closing),
    ...[...sessionRoutes, ...project.operations].map((each) => ({ operation: each })),
  ]);
  return routes;
}

function messages(runs: Runs): Endpoint {
  const http = "POST /v1/sessions/{id=session}/messages";
  const summary = "Give the agent a task, or steer the run that the session has going";
  return {
    replies: RUN_REPLIES,
    operation: own(http, summary, MessageInput, (message, call) => send(runs, message, call)),
  };
}

async function send(
  runs: Runs,
  { wait, ...message }: Message & { wait: boolean },
  { session }: Call,
): Promise<unknown> {
  const { result, ...receipt } = await runs.send(session.id, { ...message, can_approve: true });
  return wait ? Response.json(await result) : { session_id: session.id, ...receipt };
}

/** An operation that ends in a task, such as an approval, is answered as a message is. */
function withTask(declared: Operation, runs: Runs): Endpoint {
  const { names, summary, taskMode } = declared;
  const { mode: _, ...settings } = OrderInput.entries;
  const input = v.object({ ...(declared.input as v.ObjectSchema<v.ObjectEntries, undefined>).entries, ...settings });
  return {
    replies: RUN_REPLIES,
    operation: own(names.http ?? "", summary, input, async (given, call) => {
      const order = v.parse(v.object(settings), given);
      runs.permit({ ...order, mode: taskMode });
      const output = await (await declared.prepare(v.parse(declared.input, given), call)).run();
      return send(runs, { ...order, text: declared.prompts?.(output)?.text ?? "" }, call);
    }),
  };
}

function modeChoice(project: Project, runs: Runs): Endpoint {
  const http = "POST /v1/sessions/{id=session}/mode";
  const summary = "Keep the session in a mode, from now on and in the run that it has going";
  return {
    operation: own(http, summary, v.object({ mode: mode.wrapped }), (choice, { session }) => {
      runs.permit(choice);
      return project.chooseMode(session.id, choice.mode);
    }),
  };
}

function events(project: Project, closing: AbortSignal): Endpoint {
  const http = "GET /v1/sessions/{id=session}/events";
  const summary = "Follow a session's events, from its start or after a position";
  return {
    replies: [[200, "Server-sent events, each with its seq as its id, and live deltas without one"]],
    mediaType: "text/event-stream",
    headers: { "Last-Event-ID": "after" },
    operation: own(http, summary, v.object({ after: v.optional(position, 0) }), async ({ after }, { session }) => {
      const entry = project.describeSession(session.id);
      if (after <= entry.last_seq) return eventStream(project, entry, after, closing);
      throw new UsageProblem(`Session ${entry.id} has no event ${after} yet. Its latest is ${entry.last_seq}.`);
    }),
  };
}

function own<Input>(
  http: string,
  summary: string,
  input: v.GenericSchema<unknown, Input>,
  answer: (input: Input, call: Call) => unknown,
): Operation {
  return operation({ summary, input, names: { http }, run: answer, render: (output) => JSON.stringify(output) });
}
