// The log's vocabulary: events, the views that fold them, and the session that holds them.
import type { Effect, Grant, VerdictCode } from "./effect.ts";
import type { FileChange, FolderMove, UnsavedChange } from "./file-state.ts";
import type { Content, Message, ResultDetails, ToolKind } from "./message.ts";
import type { Reply, Retry, SentRequest, ToolSpec } from "./model.ts";

export const MODES = ["code", "plan", "chat"] as const;
export type Mode = (typeof MODES)[number];

export type RunStatus = "completed" | "failed" | "stopped" | "interrupted";

/** A prompt section is something that the model must keep in mind, such as the date or a project's instructions. */
export interface PromptSection {
  topic: string;
  text: string;
}

export interface Decision {
  /** This words the action, as in `run git push`. */
  action: string;
  allowed: boolean;
  by: "policy" | "user" | "hook";
  rule: string;
  /** A decision that rests on a verdict of policy has that verdict's code. */
  code?: VerdictCode;
  /** The action was refused only because nobody was there to approve it. */
  needsApproval?: boolean;
}

/** This points to the event in a sub-agent's session that one in its parent's is a copy of. */
export interface SubagentEventRef {
  child: string;
  seq: number;
}

export interface ApprovalRequest {
  id: string;
  /** This describes the sub-agent that asks. */
  asker?: string;
  callId: string;
  tool: string;
  kind?: ToolKind;
  /** These are exactly the parts of the call that need approval. */
  parts: { action: string; rule: string; effect: Effect }[];
  /** The subject is the whole of what was asked for, such as the script. */
  subject: string;
  /**
   * The choices `session` and `project` would remember these grants. There are none when the answer can only be for
   * this once.
   */
  remember: { grant: Grant; label: string }[];
  offersAllEdits: boolean;
}

/** The model asks a question, and the user answers it in words. */
export interface Question {
  id: string;
  asker?: string;
  callId: string;
  text: string;
  /** These are suggested answers. Any other will do too. */
  options: string[];
}

export const TODO_STATUSES = ["pending", "in_progress", "completed"] as const;

export interface Todo {
  content: string;
  status: (typeof TODO_STATUSES)[number];
}

export const APPROVAL_CHOICES = ["once", "session", "project", "all_edits", "no"] as const;

export interface ApprovalAnswer {
  choice: (typeof APPROVAL_CHOICES)[number];
  /** The model is given the reason after a no. */
  reason?: string;
  /** The no is a front end's, because the user could not be reached or kept silent. */
  isUnanswered?: boolean;
}

/** Says how the context was shrunk. The event's `messages` replace all before it in what the model sees. */
export interface Compaction {
  cause: "budget" | "overflow" | "request";
  /** The steps say in words what was done. */
  steps: string[];
  tokensBefore: number;
  tokensAfter: number;
  /** An overflow revealed this window. */
  learnt?: { model: string; window: number };
}

/** A request for a summary was made from this. */
export interface SummarySource {
  /** This counts messages from the start of the conversation, or is the messages themselves if they were not those. */
  messages: number | Message[];
  /** Each piece of their transcript weighs `room` at most, and `piece` says which one this is. */
  room: number;
  piece: number;
  /** This is the summary of the pieces before. */
  earlier: string;
  /** The summary may weigh this much at most. */
  weight: number;
}

/** This has every event's data, by type. A feature adds its own with `declare module`. */
export interface Events {
  /** `model` is empty when another program makes the calls. */
  "run.started": { model: string; modelWasNamed: boolean; agent: string; mode: string };
  "run.cancel_requested": Record<string, never>;
  "run.ended": { status: RunStatus; error?: string; isAtLimit?: boolean; isCutOff?: boolean };
  /** These are the system prompt and tools from here on. `basis` identifies all but the prompt sections. */
  "context.frozen": { basis: string; system: string; tools: ToolSpec[]; briefings: PromptSection[] };
  /** This is the estimate for the request that follows. `weight` is its size before calibration. */
  "context.checked": { model: string; weight: number; tokens: number; threshold: number | null; window?: number };
  "context.compacted": Compaction & { messages: Message[] };
  /** The model was asked for a summary. */
  "context.summarised": Pick<Reply, "usage" | "costUsd"> & { model: string };
  /** A prompt was typed during the run, and waits for the next step. */
  "prompt.queued": { id: string; content: Content[] };
  /** A queued prompt was never read, and goes back to its sender. */
  "prompt.returned": { id: string; text: string };
  "user.prompted": { content: Content[]; queued?: string };
  /** bmo tells the model something. A note with a topic replaces the earlier prompt section on that topic. */
  "note.added": { text: string; topic?: string };
  /** One attempt at a request has left. It holds the conversation so far, unless it asks for a summary. */
  "model.asked": SentRequest & { summary?: SummarySource };
  "model.retried": Retry;
  "model.replied": Reply & { durationMs: number };
  /** An attempt that gave no reply was billed this much. */
  "model.failed": Pick<Reply, "usage" | "costUsd">;
  /** This text had been streamed when the user interrupted. */
  "model.interrupted": { origin: string; text: string };
  "call.started": { callId: string; tool: string; kind?: ToolKind; subject: string };
  "call.finished": { callId: string; content: Content[]; isError: boolean; details?: ResultDetails };
  "permission.decided": {
    callId: string;
    tool: string;
    decisions: Decision[];
    isOptional?: boolean;
    from?: SubagentEventRef;
  };
  "grant.given": { grants: Grant[]; scope: "session" | "project" };
  "question.asked": ApprovalRequest;
  "question.answered": ApprovalAnswer & { id: string };
  "question.posed": Question;
  /** Empty text declines to answer. */
  "question.replied": { id: string; text: string };
  "todos.set": { todos: Todo[] };
  "files.changed": {
    changes: FileChange[];
    /** These paths changed too, or may have. They are those in `unsaved`, `moved` and `disputed`. */
    uncovered?: string[];
    /** These changed without a snapshot to bring them back. */
    unsaved?: UnsavedChange[];
    /** These were renamed without a snapshot, and can be renamed back. */
    moved?: FolderMove[];
    /** Someone else changed these before the command could be accounted for. */
    contested?: string[];
    /** These changed while another session's command ran too, and may be the work of either. */
    disputed?: FileChange[];
    /** The disputed changes came while only an earlier prompt's job ran, so they may be the user's own work. */
    besideJob?: boolean;
    /** A program ran that may write anywhere, so a file that the user saved meanwhile looks like its change. */
    byProgram?: boolean;
    /** The diff is for people to read. */
    diff?: string;
    /** It is an undo or a redo, and so no new work. */
    reverts?: boolean;
    from?: SubagentEventRef;
  };
  /** A sub-agent begins a run, in the session `child`. With a `worktree`, its changes stay there. */
  "child.started": { child: string; agent: string; model: string; task: string; worktree?: string };
  /** A sub-agent, or one below it, has spent this. */
  "child.billed": Pick<Reply, "usage" | "costUsd"> & { model: string; isRequest: boolean; from: SubagentEventRef };
  "child.ended": { child: string; status: RunStatus; error?: string };
  /** A required check has a new status. It was run on, or waived for, the changes up to `generation`. */
  "obligation.marked": { check: string; generation: number; status: "passed" | "failed" | "waived"; reason?: string };
  /** bmo is running a command of its own accord, such as a required check. */
  "check.started": { command: string };
  /** A warning is for the user's eyes, and does not stop the run. */
  "warning.raised": { text: string };
  /** A notice is for the user's eyes too, where nothing is amiss. */
  "notice.given": { text: string };
}

export type EventType = keyof Events;

export type Event<Type extends EventType = EventType> = {
  [T in Type]: { session_id: string; run_id: string | null; seq: number; time: number; type: T; data: Events[T] };
}[Type];

/** A delta is progress that live followers see and the log does not keep. */
export type Delta =
  | { type: "delta.text" | "delta.reasoning"; data: { text: string } }
  /** These are the last lines that a running command has printed. Each replaces the one before. */
  | { type: "delta.output"; data: { callId: string; text: string } }
  /** A sub-agent has begun a call. */
  | { type: "delta.child"; data: { child: string; tool: string; subject: string } };

export type Follower = (update: Event | Delta) => void;

/** A view is a fold over a session's events. Each handler updates the state in place. */
export interface View<State> {
  /**
   * The name must be unique. The state is stored under it now and then, so the state must be plain data, maps and sets.
   */
  name: string;
  /** The view acts on files, so it gets their paths unmasked even where they hold a secret. */
  exactPaths?: boolean;
  initial(): State;
  on: { [T in EventType]?: (state: State, data: Events[T], event: Event<T>) => void };
}

/** Applies an event to a state of the view that is kept apart from the session's own. */
export function applyEvent<State>(view: View<State>, state: State, event: Event): void {
  const handle = view.on[event.type] as ((state: State, data: unknown, event: Event) => void) | undefined;
  handle?.(state, event.data, event);
}

/** A session is one conversation's part of the log. */
export interface Session {
  readonly id: string;
  /** The session was started in this working folder. */
  readonly folder: string;
  /** This is the position of its latest event. */
  readonly lastSeq: number;
  /** Some live process holds its lease. A run that is open without that was cut off. */
  readonly isHeld: boolean;
  /** Commits the event, tells the followers, and returns its position. */
  append<T extends EventType>(type: T, data: Events[T]): number;
  /** Gives the view's present state. Only events since the last call are read. */
  fold<State>(view: View<State>): Readonly<State>;
  /** Gives `follower` every event after a position, from any process, until the returned function is called. */
  follow(after: number | "now", follower: Follower): () => void;
  publish(delta: Delta): void;
  /** Keeps bytes exactly, unmasked, and returns their hash. */
  putBlob(bytes: Uint8Array, keeping: BlobLifetime): string;
  /** Keeps a snapshot that this or another session has stored. */
  holdSnapshot(hash: string): void;
  /** Lets go of a snapshot that nothing in this session needs any more. */
  releaseSnapshot(hash: string): void;
  /** Returns undefined for a snapshot that has expired. */
  getBlob(hash: string): Uint8Array | undefined;
  hasBlob(hash: string): boolean;
  /** Commits all that `work` appends and puts, or none of it. It may fold only before it appends. */
  atomically<Result>(work: () => Result): Result;
  /** Gives the events of these types after a position. They are read a page at a time. */
  read<T extends EventType>(types?: T[], after?: number, exactPaths?: boolean): Iterable<Event<T>>;
}

/** A snapshot of a file expires. What is lasting goes only with its session. */
export type BlobLifetime = "snapshot" | "lasting";
