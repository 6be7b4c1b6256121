// Carries out a planned delegation: chooses the agent, runs the task, and cancels it if the user interrupts.
import type { AgentCard } from "@a2a-js/sdk";
import type { Client } from "@a2a-js/sdk/client";
import { A2AError } from "@a2a-js/sdk/errors";
import { type Call, findRootRun } from "../../../agent/index.ts";
import type { Environment } from "../../../config/dirs.ts";
import { Problem, Refusal } from "../../../core/errors.ts";
import { excerptLine } from "../../../core/format.ts";
import { DeadlineExceeded } from "../../../core/waiting.ts";
import { A2aConnection, describeFault } from "./connection.ts";
import { TaskExchange } from "./exchange.ts";
import { type Delegation, getCallerTrail, isOver } from "./plan.ts";
import { formatTaskReport, type RemoteTask, summarizeTask } from "./remote-task.ts";

/** After an interrupt, the agent has this long to name its task, and as long again to cancel it. */
const GRACE_SECONDS = 2;

interface DelegationResult {
  text: string;
  isError: boolean;
}

interface RemoteAgent {
  name: string;
  connection: A2aConnection;
  client: Client;
  card: AgentCard;
}

export async function delegate(delegation: Delegation, call: Call, env: Environment): Promise<DelegationResult> {
  const agents: RemoteAgent[] = [];
  const faults: string[] = [];
  const connections = delegation.targets.map((target) => new A2aConnection(target, delegation, call, env));
  for (const each of await Promise.all(connections.map(connect))) {
    if (typeof each === "string") faults.push(each);
    else agents.push(each);
  }
  call.signal.throwIfAborted();
  const [agent, ...rivals] = delegation.capability ? matchCapability(delegation.capability, agents) : agents;
  const report = agent && rivals.length === 0 ? await runTask(agent, delegation, call) : undefined;
  const text = report?.text ?? explainNoChoice(delegation, agent ? [agent, ...rivals] : [], agents);
  return { text: [text, ...faults].filter(Boolean).join("\n"), isError: report?.isError ?? true };
}

/** Returns the agent, or else the reason why it cannot be used. */
async function connect(connection: A2aConnection): Promise<RemoteAgent | string> {
  const { name } = connection.target;
  try {
    return { name, connection, ...(await connection.open()) };
  } catch (error) {
    return error instanceof Refusal
      ? error.message
      : `The remote agent ${name} is not available. ${describeFault(error)}`;
  }
}

/** An agent may act, so bmo does not guess between equals. */
function explainNoChoice({ capability }: Delegation, fitting: RemoteAgent[], all: RemoteAgent[]): string {
  if (!capability) return "";
  const finding = `${fitting.length > 0 ? "Several peers have" : "No peer was found with"} that capability`;
  const offers = (fitting.length > 0 ? fitting : all).map(({ name, card }) => `${name}: ${describeCard(card)}`);
  const advice = offers.length > 0 ? " Choose one by agent_name. Their cards say, as data:" : "";
  return [`${finding}, so nothing was sent.${advice}`, ...offers].join("\n");
}

async function runTask(agent: RemoteAgent, delegation: Delegation, call: Call): Promise<DelegationResult> {
  const { name, connection, client, card } = agent;
  const { message, earlier } = delegation;
  const grace = createGracePeriod(call.signal);
  let isAnnounced = !message;

  function record({ id, context, stage }: RemoteTask, summary: string): void {
    call.session.append("a2a.handoff", { callId: call.id, agent: name, task: id, context, stage, summary });
  }

  function onUpdate(task: RemoteTask): void {
    // The task is logged at once, so that it can be found again after a crash.
    if (!isAnnounced) record(task, `${name} was sent: ${excerptLine(message ?? "", 200)}`);
    isAnnounced = true;
    grace.noteTask();
  }

  const trail = getCallerTrail(call.run ? findRootRun(call.run).session : call.session);
  const exchange = new TaskExchange({ client, streams: card.capabilities?.streaming === true, trail, onUpdate });

  async function work(signal: AbortSignal): Promise<void> {
    if (message) await exchange.send(message, earlier, signal);
    else if (earlier)
      await (delegation.cancels ? exchange.cancel(earlier.task, signal) : exchange.wait(earlier, signal));
  }

  let fault = "";
  try {
    await connection.within(delegation.seconds, grace.signal, work);
  } catch (error) {
    fault = explainFailure(error, delegation, exchange.task);
  } finally {
    grace.end();
  }
  const { task } = exchange;
  if (call.signal.aborted) fault = `The user interrupted this call. ${await cancelInterrupted(exchange, connection)}`;
  if (!task.id) throw new Problem(`The request to the remote agent ${name} failed. ${fault}`);
  record(task, summarizeTask(name, task));
  const isError =
    Boolean(fault) || (isOver(task.stage) && task.stage !== (delegation.cancels ? "canceled" : "completed"));
  return {
    text: fault ? `${fault} As last seen:\n${formatTaskReport(name, task)}` : formatTaskReport(name, task),
    isError,
  };
}

function explainFailure(error: unknown, { message, seconds }: Delegation, task: RemoteTask): string {
  if (task.id) return error instanceof DeadlineExceeded ? `The wait ended at ${seconds} s.` : describeFault(error);
  const isInDoubt = message && !(error instanceof A2AError || error instanceof Refusal);
  return `${describeFault(error)}${isInDoubt ? " It may have the message all the same." : ""}`;
}

/** Cancels the task of a call that was interrupted, and says how that went. */
async function cancelInterrupted(exchange: TaskExchange, connection: A2aConnection): Promise<string> {
  const { id, stage } = exchange.task;
  if (!id || isOver(stage)) return "No open task was known, so none was cancelled.";
  return connection
    .within(GRACE_SECONDS, undefined, (signal) => exchange.cancel(id, signal))
    .then(
      () => "The agent was told to cancel the task.",
      (error) => `The task could not be cancelled. ${describeFault(error)}`,
    );
}

/** Follows an interrupt, but gives a message that is on its way a moment to come back with a task to cancel. */
function createGracePeriod(interrupt: AbortSignal): { signal: AbortSignal; noteTask(): void; end(): void } {
  const grace = new AbortController();
  let hasTask = false;
  let timer: Timer | undefined;
  function abort(): void {
    if (hasTask) grace.abort(interrupt.reason);
    else timer = setTimeout(() => grace.abort(interrupt.reason), GRACE_SECONDS * 1000);
  }
  interrupt.addEventListener("abort", abort);
  return {
    signal: grace.signal,
    noteTask() {
      hasTask = true;
      if (interrupt.aborted) abort();
    },
    end() {
      clearTimeout(timer);
      interrupt.removeEventListener("abort", abort);
    },
  };
}

/** Finds the peers whose cards fit a capability best. A skill of that very name beats one that only mentions it. */
function matchCapability<Peer extends { card: AgentCard }>(capability: string, peers: Peer[]): Peer[] {
  const wanted = splitWords(capability);
  if (wanted.length === 0) return [];
  const isNamed = (name: string): boolean => splitWords(name).join(" ") === wanted.join(" ");
  const isMentioned = (texts: string[]): boolean => new Set(wanted).isSubsetOf(new Set(texts.flatMap(splitWords)));
  const fits: ((card: AgentCard) => boolean)[] = [
    ({ skills }) => skills.some(({ id, name }) => isNamed(id) || isNamed(name)),
    ({ skills }) => skills.some(({ tags }) => tags.some(isNamed)),
    ({ skills }) => skills.some(({ id, name, tags, description }) => isMentioned([id, name, description, ...tags])),
    ({ name, description }) => isMentioned([name, description]),
  ];
  return fits.map((fit) => peers.filter(({ card }) => fit(card))).find((found) => found.length > 0) ?? [];
}

/** Quotes what a card says of its agent, on one line. */
function describeCard({ description, skills }: AgentCard): string {
  const ids = skills.slice(0, 20).map(({ id, name }) => excerptLine(id || name, 60));
  return JSON.stringify({ description: excerptLine(description, 200), capabilities: ids });
}

function splitWords(text: string): string[] {
  return text.toLowerCase().match(/[\p{L}\p{N}+#]+/gu) ?? [];
}
