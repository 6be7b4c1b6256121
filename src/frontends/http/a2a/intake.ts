// Takes in the messages of A2A callers, and limits their tasks in number, in hops and in time spent on questions.
import { type Message, type Part, Role } from "@a2a-js/sdk";
import { ContentTypeNotSupportedError, RequestMalformedError, UnsupportedOperationError } from "@a2a-js/sdk/errors";
import * as v from "valibot";
import { findLiveRun, type Project, runState, UNANSWERED } from "../../../api/index.ts";
import { type A2aServerSettings, TRAIL_KEY } from "../../../core/a2a.ts";
import { Conflict, getErrorMessage } from "../../../core/errors.ts";
import type { Events } from "../../../core/events.ts";
import { shorten } from "../../../core/format.ts";
import { newId } from "../../../core/hash.ts";
import { printError } from "../../terminal/output.ts";
import type { ServerRuns } from "../runs.ts";
import type { ServedTask, TaskFinder } from "./tasks.ts";

/** Work may pass through so many bmo servers, one after another. */
const MAX_HOPS = 4;

const Trail = v.optional(v.array(v.pipe(v.string(), v.maxLength(100))), []);

type Received = Omit<Events["a2a.received"], "run">;

/** Turns a caller's message into a new run, the answer to a run's question, or more words for a run. */
export class MessageIntake {
  readonly #project: Project;
  readonly #runs: ServerRuns;
  readonly #tasks: TaskFinder;
  readonly #settings: A2aServerSettings;
  /** This name stands for the server in a trail. */
  readonly #name = newId("peer");
  /** A task is starting in each of these contexts. */
  readonly #starting = new Set<string>();
  #openTasks = 0;

  constructor(project: Project, runs: ServerRuns, tasks: TaskFinder, settings: A2aServerSettings) {
    this.#project = project;
    this.#runs = runs;
    this.#tasks = tasks;
    this.#settings = settings;
  }

  async receive(message: Message | undefined): Promise<ServedTask> {
    if (!message?.messageId || message.role !== Role.ROLE_USER) {
      throw new RequestMalformedError("Give a message with a messageId, and the role ROLE_USER.");
    }
    const text = message.parts.map(readPart).join("\n\n");
    if (!text.trim()) throw new RequestMalformedError("The message has no text.");
    const received = { messageId: shorten(message.messageId, 200), text, trail: this.#extendTrail(message) };
    if (message.taskId) return this.#continue(this.#tasks.find(message.taskId), message, received);

    // The limit also ends a loop through an agent that drops the trail, since each round holds a task open.
    if (this.#openTasks >= this.#settings.max_tasks) {
      throw new UnsupportedOperationError("This server has as many open tasks as its max_tasks allows. Try later.");
    }
    this.#openTasks++;
    const started = this.#start(message.contextId, received);
    Promise.allSettled([started.then(({ ended }) => ended)]).then(() => this.#openTasks--);
    return (await started).served;
  }

  #extendTrail({ metadata }: Message): string[] {
    const { success, output: trail } = v.safeParse(Trail, metadata?.[TRAIL_KEY]);
    if (!success) throw new RequestMalformedError(`${TRAIL_KEY} must be a list of short texts.`);
    const advice = "Do the work there instead.";
    if (trail.includes(this.#name)) {
      throw new UnsupportedOperationError(`This work came from this server, so it would go in a circle. ${advice}`);
    }
    if (trail.length >= MAX_HOPS) {
      throw new UnsupportedOperationError(`This work has passed through ${MAX_HOPS} servers already. ${advice}`);
    }
    return [...trail, this.#name];
  }

  async #start(contextId: string, received: Received): Promise<{ served: ServedTask; ended: Promise<unknown> }> {
    const project = this.#project;
    const id = contextId || (await project.invoke(project.operation("createA2aContext"), {})).id;
    const session = this.#tasks.findContext(id);
    if (!session) throw new RequestMalformedError("There is no such context. Leave contextId out to begin one.");
    if (this.#starting.has(session.id) || findLiveRun(session)) {
      throw new UnsupportedOperationError("This context has a task going. Give its taskId, wait for it, or cancel it.");
    }
    this.#starting.add(session.id);
    try {
      const { run_id: run, result } = await this.#runs.send(session.id, { text: received.text });
      session.append("a2a.received", { run, ...received });
      const served = this.#tasks.get(session, run);
      return { served, ended: result.finally(expireQuestions(project, served, this.#settings)) };
    } finally {
      this.#starting.delete(session.id);
    }
  }

  /** The words answer the model's own question, or are read at its next step. They never settle an approval. */
  async #continue(served: ServedTask, { contextId }: Message, received: Received): Promise<ServedTask> {
    const { session, run, entry } = served;
    if (contextId && contextId !== session.id) throw new RequestMalformedError("The task is in another context.");
    if (!served.isLive) {
      throw new UnsupportedOperationError("The task is over. Send a new one, with its contextId alone.");
    }
    const { text } = received;
    session.append("a2a.received", { run, ...received });
    if (entry.question) this.#project.answerQuestion(session.id, entry.question.id, text);
    else await this.#project.steer(session.id, { text, confined: true });
    return served;
  }
}

function readPart({ content, mediaType, filename }: Part): string {
  if (content?.$case === "text") return content.value;
  if (content?.$case === "data") return JSON.stringify(content.value ?? null);
  if (content?.$case === "raw" && /^(text\/|application\/json\b)/i.test(mediaType)) {
    return `${filename || "A file"}:\n${new TextDecoder().decode(content.value)}`;
  }
  throw new ContentTypeNotSupportedError("bmo takes text, JSON data and text files, and fetches no file by its URL.");
}

/** Sees that no question holds a task for ever, until the returned function is called. */
function expireQuestions(project: Project, served: ServedTask, settings: A2aServerSettings): () => void {
  const session = served.session.id;
  const timers = new Map<string, Timer>();

  function giveUp(id: string): void {
    try {
      const { question, approvals } = served.entry;
      // To let the model guess would have it act for a caller who has gone.
      if (question?.id === id) project.cancel(session);
      else if (served.session.fold(runState).approvals.has(id)) project.answerApproval(session, { id, ...UNANSWERED });
      else if (approvals.has(id)) project.answerQuestion(session, id, "");
    } catch (error) {
      if (!(error instanceof Conflict)) printError(project.mask(getErrorMessage(error)));
    }
  }

  function startTimer(id: string, seconds: number): void {
    timers.getOrInsertComputed(id, () => setTimeout(giveUp, seconds * 1000, id));
  }

  function startTimers(): void {
    const { question, approvals } = served.entry;
    if (question) startTimer(question.id, settings.input_timeout);
    for (const id of approvals.keys()) startTimer(id, settings.approval_timeout ?? 0);
  }

  const stopFollowing = served.session.follow("now", ({ type }) => type.startsWith("question.") && startTimers());
  startTimers();
  return () => {
    stopFollowing();
    for (const timer of timers.values()) clearTimeout(timer);
  };
}
