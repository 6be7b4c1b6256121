// Streams a session's log as server-sent events.
import type { Project, SessionEntry } from "../../api/index.ts";
import type { Delta, Event } from "../../core/events.ts";

export const STREAM_HEADERS = {
  "content-type": "text/event-stream",
  "cache-control": "no-store",
  "x-accel-buffering": "no",
};
export const KEEP_ALIVE_MS = 15_000;
/** A deletion leaves no event to follow, so a quiet stream looks for its session this often. */
const POLL_MS = 1000;
const CHUNK_LENGTH = 64 * 1024;
/** A follower that is further behind misses deltas. The events that follow them hold the whole text. */
const MAX_DELTAS_LENGTH = 256 * 1024;

/** Streams a session's events. They are read from the log as the client takes them, so nothing piles up for it. */
export function streamEvents(project: Project, session: SessionEntry, after: number, until: AbortSignal): Response {
  const feed = new EventFeed(project, session, after, until);
  const body = new ReadableStream({
    async pull(controller) {
      const text = await feed.next();
      if (text === undefined) controller.close();
      else controller.enqueue(Buffer.from(text));
    },
    cancel: () => feed.close(),
  });
  return new Response(body, { headers: STREAM_HEADERS });
}

function toFrame(update: Event | Delta): string {
  const id = "seq" in update ? `id: ${update.seq}\n` : "";
  return `${id}event: ${update.type}\ndata: ${JSON.stringify(update)}\n\n`;
}

/** Keeps one follower's place in the log. */
class EventFeed {
  readonly #project: Project;
  readonly #sessionId: string;
  readonly #until: AbortSignal;
  readonly #stopFollowing: () => void;
  /** Each delta is kept with the position of the event before it. */
  readonly #deltas: { after: number; frame: string }[] = [];
  #deltasLength = 0;
  #liveSeq: number;
  #sentSeq: number;
  #events: Iterator<Event, undefined> | undefined;
  #hasBegun = false;
  #isClosed = false;
  #wake = (): void => {};

  constructor(project: Project, { id, last_seq }: SessionEntry, after: number, until: AbortSignal) {
    this.#project = project;
    this.#sessionId = id;
    this.#sentSeq = after;
    this.#liveSeq = last_seq;
    this.#until = until;
    this.#stopFollowing = project.session(id).follow(last_seq, (update) => this.#onUpdate(update));
    until.addEventListener("abort", this.close);
  }

  /** Waits for the next text to send. It gives undefined once closed with all sent, or if the session is gone. */
  async next(): Promise<string | undefined> {
    if (!this.#hasBegun) {
      this.#hasBegun = true;
      return ": following\n\n";
    }
    for (let quietMs = 0; ; quietMs += POLL_MS) {
      const ready = this.#takeFrames();
      if (ready || this.#isClosed || this.#until.aborted) return ready || undefined;
      if (quietMs >= KEEP_ALIVE_MS) return ": keep-alive\n\n";
      if (!(await this.#waitForUpdate()) && !this.#project.findSession(this.#sessionId)) {
        this.close();
        return undefined;
      }
    }
  }

  /** Resolves to false if no update came in time. */
  #waitForUpdate(): Promise<boolean> {
    const { promise, resolve } = Promise.withResolvers<boolean>();
    const timer = setTimeout(resolve, POLL_MS, false);
    this.#wake = () => resolve(true);
    return promise.finally(() => clearTimeout(timer));
  }

  readonly close = (): void => {
    this.#isClosed = true;
    this.#stopFollowing();
    this.#until.removeEventListener("abort", this.close);
    this.#wake();
  };

  #onUpdate(update: Event | Delta): void {
    if ("seq" in update) this.#liveSeq = update.seq;
    else if (this.#deltasLength < MAX_DELTAS_LENGTH) {
      const frame = toFrame(update);
      this.#deltas.push({ after: this.#liveSeq, frame });
      this.#deltasLength += frame.length;
    }
    this.#wake();
  }

  #takeFrames(): string {
    let text = "";
    while (text.length < CHUNK_LENGTH) {
      const event = this.#nextEvent();
      text += this.#takeDeltasBefore(event?.seq ?? Number.POSITIVE_INFINITY);
      if (!event) break;
      text += toFrame(event);
      this.#sentSeq = event.seq;
    }
    return text;
  }

  /** A reading ends where the log did when it began, so its end calls for another. */
  #nextEvent(): Event | undefined {
    const event = this.#events?.next().value;
    if (event) return event;
    this.#events = this.#project.session(this.#sessionId).read(undefined, this.#sentSeq)[Symbol.iterator]();
    return this.#events.next().value;
  }

  #takeDeltasBefore(seq: number): string {
    const firstLater = this.#deltas.findIndex(({ after }) => after >= seq);
    const due = this.#deltas.splice(0, firstLater < 0 ? this.#deltas.length : firstLater);
    const text = due.map(({ frame }) => frame).join("");
    this.#deltasLength -= text.length;
    return text;
  }
}
