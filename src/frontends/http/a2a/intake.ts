import { type Message, type Part, Role } from "@a2a-js/sdk";
import { ContentTypeNotSupportedError, RequestMalformedError, UnsupportedOperationError } from "@a2a-js/sdk/errors";
import * as v from "valibot";
import { findLiveRun, type Project } from "../../../api/index.ts";
import { type A2aServerSettings, TRAIL_KEY } from "../../../core/a2a.ts";
import type { Events, Session } from "../../../core/events.ts";
import { shorten } from "../../../core/format.ts";
import { newId } from "../../../core/hash.ts";
import type { Runs } from "../runs.ts";
import { mind } from "./minder.ts";
import type { ServedTask, Tasks } from "./tasks.ts";

/** Work may pass through so many bmo servers, one after another. */
const MAX_HOPS = 4;

const Trail = v.optional(v.array(v.pipe(v.string(), v.maxLength(100))), []);

type Received = Omit<Events["a2a.received"], "run">;

export interface IntakeParts {
  project: Project;
  runs: Runs;
  tasks: Tasks;
  serving: A2aServerSettings;
  newContext(): Promise<string>;
}

/** Turns a caller's message into a new run, the answer to a run's question, or more words for a run. */
export class Intake {
  readonly #parts: IntakeParts;
  /** This server, in a trail. */
  readonly #name = newId("peer");
  /** The contexts in which a task is starting. */
  readonly #starting = new Set<string>();
  #open = 0;

  constructor(parts: IntakeParts) {
    this.#parts = parts;
  }

  async take(message: Message | undefined): Promise<ServedTask> {
    if (!message?.messageId || message.role !== Role.ROLE_USER) {
      throw new RequestMalformedError("Give a message with a messageId, and the role ROLE_USER.");
    }
    const text = message.parts.map(textOf).join("\n\n");
    if (!text.trim()) throw new RequestMalformedError("The message has no text.");
    const received = { messageId: shorten(message.messageId, 200), text, trail: this.#trailOf(message) };
    if (message.taskId) return this.#continue(await this.#parts.tasks.find(message.taskId), message, received);

    // It also ends a loop through an agent that drops the trail, since each round holds a task open.
    if (this.#open >= this.#parts.serving.max_tasks) {
      throw new UnsupportedOperationError("This server has as many open tasks as its max_tasks allows. Try later.");
    }
    this.#open++;
    const started = this.#start(message.contextId, received);
    Promise.allSettled([started.then(({ over }) => over)]).then(() => this.#open--);
    return (await started).served;
  }

  #trailOf({ metadata }: Message): string[] {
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

  async #start(contextId: string, received: Received): Promise<{ served: ServedTask; over: Promise<unknown> }> {
    const { project, runs, tasks, serving, newContext } = this.#parts;
    const session = await tasks.context(contextId || (await newContext()));
    if (!session) throw new RequestMalformedError("There is no such context. Leave contextId out to begin one.");
    this.#claim(session);
    try {
      const { run_id: run, result } = await runs.send(session.id, { text: received.text });
      session.append("a2a.received", { run, ...received });
      const served = tasks.at(session, run);
      return { served, over: result.finally(mind(project, served, serving)) };
    } finally {
      this.#starting.delete(session.id);
    }
  }

  #claim(session: Session): void {
    if (this.#starting.has(session.id) || findLiveRun(session)) {
      throw new UnsupportedOperationError("This context has a task going. Give its taskId, wait for it, or cancel it.");
    }
    this.#starting.add(session.id);
  }

  /** The words answer the model's own question, or are read at its next step. They never settle an approval. */
  async #continue(served: ServedTask, { contextId }: Message, received: Received): Promise<ServedTask> {
    const { project } = this.#parts;
    const { session, run, entry } = served;
    if (contextId && contextId !== session.id) throw new RequestMalformedError("The task is in another context.");
    if (!served.isLive)
      throw new UnsupportedOperationError("The task is over. Send a new one, with its contextId alone.");
    const { text } = received;
    session.append("a2a.received", { run, ...received });
    if (entry.question) project.answerQuestion(session.id, entry.question.id, text);
    else await project.steer(session.id, { text, confined: true });
    return served;
  }
}

function textOf({ content, mediaType, filename }: Part): string {
  if (content?.$case === "text") return content.value;
  if (content?.$case === "data") return JSON.stringify(content.value ?? null);
  if (content?.$case === "raw" && /^(text\/|application\/json\b)/i.test(mediaType)) {
    return `${filename || "A file"}:\n${new TextDecoder().decode(content.value)}`;
  }
  throw new ContentTypeNotSupportedError("bmo takes text, JSON data and text files, and fetches no file by its URL.");
}
