import type { AgentCard } from "@a2a-js/sdk";
import type { Client } from "@a2a-js/sdk/client";
import { A2AError } from "@a2a-js/sdk/errors";
import { type Call, findRootRun } from "../../../agent/index.ts";
import { Problem, Refusal } from "../../../core/errors.ts";
import { excerptLine } from "../../../core/format.ts";
import { DeadlineExceeded } from "../../../core/waiting.ts";
import { Exchange } from "./exchange.ts";
import { isOver, trailOf } from "./handoffs.ts";
import { faultOf, Link, type Reach } from "./link.ts";
import { bestFor, offerOf } from "./mesh.ts";
import type { Errand } from "./order.ts";
import type { RemoteTask } from "./remote-task.ts";
import { reportOn, summaryOf } from "./report.ts";

/** After an interrupt, how long the agent has to name its task, and then again to cancel it. */
const PARTING_SECONDS = 2;

export interface Report {
  text: string;
  isError: boolean;
}

interface Agent {
  name: string;
  link: Link;
  client: Client;
  card: AgentCard;
}

export async function delegate(errand: Errand, reach: Reach): Promise<Report> {
  const agents: Agent[] = [];
  const faults: string[] = [];
  const links = errand.targets.map((target) => new Link(target, errand, reach));
  for (const each of await Promise.all(links.map(contact))) {
    if (typeof each === "string") faults.push(each);
    else agents.push(each);
  }
  reach.call.signal.throwIfAborted();
  const [agent, ...rivals] = errand.capability ? bestFor(errand.capability, agents) : agents;
  const report = agent && rivals.length === 0 ? await handOver(agent, errand, reach.call) : undefined;
  const text = report?.text ?? noChoice(errand, agent ? [agent, ...rivals] : [], agents);
  return { text: [text, ...faults].filter(Boolean).join("\n"), isError: report?.isError ?? true };
}

/** The agent, or why it cannot be used. */
async function contact(link: Link): Promise<Agent | string> {
  const { name } = link.target;
  try {
    return { name, link, ...(await link.open()) };
  } catch (error) {
    return error instanceof Refusal ? error.message : `The remote agent ${name} is not available. ${faultOf(error)}`;
  }
}

/** An agent may act, so bmo does not guess between equals. */
function noChoice({ capability }: Errand, fitting: Agent[], all: Agent[]): string {
  if (!capability) return "";
  const finding = `${fitting.length > 0 ? "Several peers have" : "No peer was found with"} that capability`;
  const offers = (fitting.length > 0 ? fitting : all).map(({ name, card }) => `${name}: ${offerOf(card)}`);
  const advice = offers.length > 0 ? " Choose one by agent_name. Their cards say, as data:" : "";
  return [`${finding}, so nothing was sent.${advice}`, ...offers].join("\n");
}

async function handOver(agent: Agent, errand: Errand, call: Call): Promise<Report> {
  const { name, link, client, card } = agent;
  const { message, earlier } = errand;
  const parting = partingOf(call.signal);
  let isAnnounced = !message;

  function record({ id, context, stage }: RemoteTask, summary: string): void {
    call.session.append("a2a.handoff", { callId: call.id, agent: name, task: id, context, stage, summary });
  }

  function onNews(task: RemoteTask): void {
    // Logged at once, so that the task can be found again after a crash.
    if (!isAnnounced) record(task, `${name} was sent: ${excerptLine(message ?? "", 200)}`);
    isAnnounced = true;
    parting.noteTask();
  }

  const trail = trailOf(call.run ? findRootRun(call.run).session : call.session);
  const exchange = new Exchange({ client, streams: card.capabilities?.streaming === true, trail, onNews });

  async function work(signal: AbortSignal): Promise<void> {
    if (message) await exchange.send(message, earlier, signal);
    else if (earlier) await (errand.cancels ? exchange.cancel(earlier.task, signal) : exchange.wait(earlier, signal));
  }

  let fault = "";
  try {
    await link.within(errand.seconds, parting.signal, work);
  } catch (error) {
    fault = explain(error, errand, exchange.task);
  } finally {
    parting.end();
  }
  const { task } = exchange;
  if (call.signal.aborted) fault = `The user interrupted this call. ${await withdraw(exchange, link)}`;
  if (!task.id) throw new Problem(`The request to the remote agent ${name} failed. ${fault}`);
  record(task, summaryOf(name, task));
  const isError = Boolean(fault) || (isOver(task.stage) && task.stage !== (errand.cancels ? "canceled" : "completed"));
  return { text: fault ? `${fault} As last seen:\n${reportOn(name, task)}` : reportOn(name, task), isError };
}

function explain(error: unknown, { message, seconds }: Errand, task: RemoteTask): string {
  if (task.id) return error instanceof DeadlineExceeded ? `The wait ended at ${seconds} s.` : faultOf(error);
  const isInDoubt = message && !(error instanceof A2AError || error instanceof Refusal);
  return `${faultOf(error)}${isInDoubt ? " It may have the message all the same." : ""}`;
}

/** Cancels the task of a call that was interrupted, and says how that went. */
async function withdraw(exchange: Exchange, link: Link): Promise<string> {
  const { id, stage } = exchange.task;
  if (!id || isOver(stage)) return "No open task was known, so none was cancelled.";
  return link
    .within(PARTING_SECONDS, undefined, (signal) => exchange.cancel(id, signal))
    .then(
      () => "The agent was told to cancel the task.",
      (error) => `The task could not be cancelled. ${faultOf(error)}`,
    );
}

/** Follows an interrupt, but gives a message that is on its way a moment to come back with a task to cancel. */
function partingOf(interrupt: AbortSignal): { signal: AbortSignal; noteTask(): void; end(): void } {
  const parting = new AbortController();
  let hasTask = false;
  let timer: Timer | undefined;
  function part(): void {
    if (hasTask) parting.abort(interrupt.reason);
    else timer = setTimeout(() => parting.abort(interrupt.reason), PARTING_SECONDS * 1000);
  }
  interrupt.addEventListener("abort", part);
  return {
    signal: parting.signal,
    noteTask() {
      hasTask = true;
      if (interrupt.aborted) part();
    },
    end() {
      clearTimeout(timer);
      interrupt.removeEventListener("abort", part);
    },
  };
}
