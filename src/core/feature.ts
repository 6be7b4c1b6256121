import type { Effect } from "./effect.ts";
import type { Briefing, RunStatus, Session } from "./events.ts";
import type { ResultDetails, ToolKind } from "./message.ts";
import type { Reply } from "./model.ts";
import type { Call, Operation } from "./operation.ts";

export const MODES = ["code", "plan", "chat"] as const;
export type Mode = (typeof MODES)[number];

/** The work on one prompt. */
export interface Run {
  readonly session: Session;
  readonly signal: AbortSignal;
  /** It may change while the run goes on. */
  readonly mode: Mode;
  /** The prompt came with its mode, as by `--mode`. */
  readonly isModeNamed?: boolean;
  /** Someone follows the run, and will answer its questions. */
  readonly isAttended?: boolean;
  /** The run that started this one as a sub-agent. */
  readonly parent?: Run;
}

/** The run, and then those above it, up to the one that the user started. */
export function lineageOf<Each extends { readonly parent?: Each }>(run: Each): Each[] {
  return run.parent ? [run, ...lineageOf(run.parent)] : [run];
}

/** The mode that keeps a run from changing anything, if it or a run above it is in one. */
export function readOnlyModeOf(run: Run): Mode | undefined {
  return lineageOf(run).find(({ mode }) => mode !== "code")?.mode;
}

export function topOf<Each extends { readonly parent?: Each }>(run: Each): Each {
  return run.parent ? topOf(run.parent) : run;
}

export interface ToolUse {
  tool: string;
  kind: ToolKind | undefined;
  input: unknown;
  effects: Effect[];
}

export interface ToolOutcome {
  text: string;
  isError: boolean;
  details?: ResultDetails;
}

/** What a guard has against a call. With no field set, the call goes on to policy. */
export interface Objection {
  /** Why the call is refused. */
  refusal?: string;
  /** Why the user must approve it, whatever policy would allow. */
  doubt?: string;
  /** Arguments to use in place of the model's. They are screened in their turn. */
  input?: Record<string, unknown>;
}

/** Stands around one call, ahead of policy and of every feature. */
export interface CallGuard {
  /** Asked before the tool has read anything. */
  screenInput(input: unknown): Promise<Objection>;
  /** Asked before effects are judged, whether they were declared or found on the way. */
  screenEffects(effects: Effect[]): Promise<Objection>;
  /** The call has returned or thrown. A replacement stands for its whole output, and a remark is added to that. */
  review(outcome: ToolOutcome): Promise<{ replacement?: string; remark?: string }>;
}

/** Something that is waiting to be done, and who must do it. */
export interface Cue {
  actor: "user" | "agent";
  /** Such as `approval` or `obligation`. */
  kind: string;
  text: string;
  /** How to do it, such as a command. */
  next: string;
}

/** Words for the model, or nothing to say. */
export type Remark = Promise<string | undefined>;

/** Does work that may change files, such as a hook, so that its changes are recorded as the run's. */
export type Track = <Result>(run: Run, work: () => Promise<Result>, signal?: AbortSignal) => Promise<Result>;

/** Tools that other programs bring, which are known only once those have started. */
export interface LateTools {
  /** What they are to the user, and the topic of the briefing about them. */
  label: string;
  /** How each of their names begins. */
  prefix: string;
  /** Those that have arrived, and for any that is switched off, the setting that does it. */
  known(): { operation: Operation; withheldBy?: string }[];
  /** Waits, for a bounded time, for whoever would bring these tools. Says why any of them cannot. */
  expect(names: string[], signal: AbortSignal): Promise<string[]>;
  /** The same before a search for these words. Says what the searcher should know. */
  gather(words: string[], signal: AbortSignal): Promise<string[]>;
}

/** A prompt that the user runs as `/name`. */
export interface LateCommand {
  name: string;
  source: string;
  description: string;
  /** The task, given what was typed after the name. */
  fill(typed: string, call: Call): Promise<string>;
}

/** Commands that other programs bring. */
export interface LateCommands {
  known(): LateCommand[];
  /** Waits, for a bounded time, for whoever would bring this command, or for all. Throws if that one cannot. */
  expect(name: string | undefined, signal: AbortSignal): Promise<void>;
}

/** A capability's operations, and the points at which it joins a run. */
export interface Feature {
  operations?: Operation[];
  lateTools?: LateTools;
  lateCommands?: LateCommands;
  /** Asked before each request. They begin in the system prompt, and changes arrive as appended notes. */
  briefings?(run: Run): Promise<Briefing[]>;
  /** What it has waiting in a session. The cue ledger shows it, and the capsule carries it over. */
  cues?(session: Session): Cue[];
  /** The mode for the session's next prompt, unless the user has chosen one. By default it is `code`. */
  startingMode?(session: Session): Mode | undefined;
  /** Each time the session's lease is taken: mends what a crash left open, and says what it did. */
  repair?(session: Session): Promise<string[]>;
  /** Before the first prompt, which a guest's run lacks. A `Refusal` here or at the next two points stops the run. */
  beforeRun?(run: Run, prompt: string): Promise<void>;
  /** Before each prompt is stored: the first, and any that steer the run. */
  beforePrompt?(run: Run, prompt: string): Promise<void>;
  beforeRequest?(run: Run): Promise<void>;
  /** A remark rejects the reply: its calls do not run. */
  afterReply?(run: Run, reply: Reply): Remark;
  /** A call is about to be prepared. Only the first feature that has this point is asked. */
  guardCall?(run: Run, tool: string): Promise<CallGuard | undefined>;
  /** The call has its plan. A remark refuses it. */
  beforeCall?(run: Run, use: ToolUse): Remark;
  /** Adds what it knows to effects that are about to be judged. */
  refineEffects?(run: Run, effects: Effect[]): Promise<Effect[]>;
  /** These effects have been allowed, and are about to happen. Throwing stops them. */
  beforeEffects?(run: Run, callId: string, effects: Effect[]): Promise<void>;
  /** The same for the effects of a job, whose call is over and whose run may be too. */
  beforeJobEffects?(run: Run, callId: string, effects: Effect[]): Promise<void>;
  /** The call is over, however it ended. `job` settles when what it left running ends. A remark joins the result. */
  afterEffects?(run: Run, callId: string, job?: Promise<void>): Remark;
  /** A remark is added to the result. */
  afterCall?(run: Run, use: ToolUse, outcome: ToolOutcome): Remark;
  /** The run would end with `status`. A remark sends the model back to work, and later features are not asked. */
  beforeStop?(run: Run, status: RunStatus): Remark;
  /** The user's prompt has its answer. A remark says what now waits for their approval, and how to give it. */
  afterAnswer?(run: Run): Remark;
  afterRun?(run: Run, status: RunStatus): Promise<void>;
  /** The user has had files changed between runs, as by accepting staged edits. Returns a warning. */
  afterUserChange?(session: Session): Remark;
  /** The user has moved on to another session. */
  leave?(session: Session): Promise<void>;
  close?(): Promise<void>;
}
