// The points at which a feature joins a run, and the types that it answers with.
import type { Effect } from "../core/effect.ts";
import type { Mode, PromptSection, RunStatus, Session } from "../core/events.ts";
import type { ResultDetails } from "../core/message.ts";
import type { Reply } from "../core/model.ts";
import type { PolicyFacts } from "../policy/rules.ts";
import type { CallState } from "./gate.ts";
import type { Call, Operation } from "./operation.ts";
import type { Run } from "./run.ts";
import type { KnownTools } from "./tools/names.ts";

/** Lists the run, and then those above it, up to the one that the user started. */
export function listLineage(run: Run): Run[] {
  return run.parent ? [run, ...listLineage(run.parent)] : [run];
}

export function findRootRun(run: Run): Run {
  return run.parent ? findRootRun(run.parent) : run;
}

/** Finds the mode that keeps a run from changing anything, if it or a run above it is in one. */
export function findReadOnlyMode(run: Run): Mode | undefined {
  return listLineage(run).find(({ mode }) => mode !== "code")?.mode;
}

/** A feature stops something by giving a reason, which goes to the model. */
export type Block = { block?: string } | undefined;
/** A feature adds words to a call's result. */
export type Note = { note?: string } | undefined;

/** Asks every feature in turn, and joins their reasons to block. */
export function collectBlocks(
  run: Run,
  ask: (feature: Feature) => Promise<Block> | undefined,
): Promise<string | undefined> {
  return collect(run, ask, "block");
}

/** Asks every feature in turn, and joins their notes. */
export function collectNotes(
  run: Run,
  ask: (feature: Feature) => Promise<Note> | undefined,
): Promise<string | undefined> {
  return collect(run, ask, "note");
}

async function collect<Key extends string>(
  run: Run,
  ask: (feature: Feature) => Promise<Partial<Record<Key, string>> | undefined> | undefined,
  key: Key,
): Promise<string | undefined> {
  const texts: (string | undefined)[] = [];
  for (const feature of run.agent.features) texts.push((await ask(feature))?.[key]);
  return texts.filter(Boolean).join("\n") || undefined;
}

export interface ToolOutcome {
  text: string;
  isError: boolean;
  details?: ResultDetails;
}

/** A replacement stands for a call's whole output, and a note is added to that. */
export interface Review {
  replacement?: string;
  note?: string;
}

/** An objection is what a guard has against a call. With no field set, the call goes on to policy. */
export interface Objection {
  /** The call is refused for this reason. */
  refusal?: string;
  /** The user must approve the call for this reason, whatever policy would allow. */
  doubt?: string;
  /** These arguments take the place of the model's. They are screened in their turn. */
  input?: Record<string, unknown>;
}

/** A guard stands around one call, ahead of policy and of every feature. */
export interface CallGuard {
  /** This is asked before the tool has read anything. */
  screenInput(input: unknown): Promise<Objection>;
  /** This is asked before effects are judged, whether they were declared or found on the way. */
  screenEffects(effects: Effect[]): Promise<Objection>;
  /** This is asked once the call has returned or thrown. */
  review(outcome: ToolOutcome): Promise<Review>;
}

/** A cue says what is waiting to be done, and who must do it. */
export interface Cue {
  actor: "user" | "agent";
  /** The kind is a word such as `approval` or `obligation`. */
  kind: string;
  text: string;
  /** This says how to do it, as by a command. */
  next: string;
}

/** Other programs bring these tools, so they are known only once those programs have started. */
export interface LateTools {
  /** The label names the tools to the user, and is the topic of the prompt section about them. */
  label: string;
  /** Each of the tools' names begins with this. */
  prefix: string;
  /** Lists the tools that have arrived. One that is switched off comes with the setting that does it. */
  known(): { operation: Operation; originalName: string; withheldBy?: string }[];
  /** Waits, for a bounded time, for whoever would bring these tools, and says why any of them cannot. */
  expect(names: string[], signal: AbortSignal): Promise<string[]>;
  /** Waits in the same way before a search for these words, and says what the searcher should know. */
  gather(words: string[], signal: AbortSignal): Promise<string[]>;
}

/** A late command is a prompt that the user runs as `/name`. */
export interface LateCommand {
  name: string;
  source: string;
  description: string;
  /** Builds the task, given what was typed after the name. */
  fill(typed: string, call: Call): Promise<string>;
}

/** Other programs bring these commands. */
export interface LateCommands {
  known(): LateCommand[];
  /** Waits, for a bounded time, for whoever would bring this command, or for all. It throws if that one cannot. */
  expect(name: string | undefined, signal: AbortSignal): Promise<void>;
}

export interface Repair {
  /** This sentence says what was done. */
  text: string;
  /** This is the id of the sub-agent that the repair concerns, if it concerns one. */
  subagent?: string;
}

/** A feature has its operations, and a method for each point at which it joins a run. */
export interface Feature {
  operations?: Operation[];
  /** Other features reach this through `agent.service`, if `Services` has the feature's name. */
  service?: unknown;
  /**
   * Gives what the feature knows that policy's verdicts depend on. It is asked for each verdict, so it must be quick.
   */
  policyFacts?(): PolicyFacts;
  /** Says what is wrong with a setting's name for a late tool. It is asked about each name with this prefix. */
  lateToolNames?: { prefix: string; advise(name: string): string | undefined };
  /** Throws at the start if one of the feature's own settings names no tool. */
  checkToolNames?(tools: KnownTools): void;
  lateTools?: LateTools;
  lateCommands?: LateCommands;
  /** These sections begin in the system prompt. They are read before each request, and a change arrives as a note. */
  promptSections?(run: Run): Promise<PromptSection[]>;
  /** Lists what the feature has waiting in a session. The cue ledger shows it, and a handoff carries it over. */
  cues?(session: Session): Cue[];
  /** Gives the mode of the session's next prompt, unless the user has chosen one. By default it is `code`. */
  startingMode?(session: Session): Mode | undefined;
  /** Mends what a crash left open, each time the session's lease is taken, and says what it did. */
  repair?(session: Session): Promise<(string | Repair)[]>;

  // A `Refusal` that is thrown at one of the next three points stops the run.
  /** The prompt is empty when another program makes the calls. */
  beforeRun?(run: Run, prompt: string): Promise<void>;
  /** This comes before each prompt is stored: the first, and any that steer the run. */
  beforePrompt?(run: Run, prompt: string): Promise<void>;
  beforeRequest?(run: Run): Promise<void>;
  /** A block rejects the reply, so that none of its calls runs. */
  afterReply?(run: Run, reply: Reply): Promise<Block>;

  /** The call is about to be prepared. Only the first feature that has this point is asked. */
  guardCall?(run: Run, call: CallState): Promise<CallGuard | undefined>;
  /** The call is prepared, and has its effects. A block refuses it. */
  beforeCall?(run: Run, call: CallState): Promise<Block>;
  /** Adds what the feature knows to effects that are about to be judged. */
  refineEffects?(run: Run, effects: Effect[]): Promise<Effect[]>;
  /** These effects have been allowed, and are about to happen. To throw is to stop them. */
  beforeEffects?(run: Run, call: CallState, effects: Effect[]): Promise<void>;
  /** This stands in for `beforeEffects` in a job, whose call is over and whose run may be too. */
  beforeJobEffects?(run: Run, call: CallState, effects: Effect[]): Promise<void>;
  /** The call is over, however it ended. `job` settles when what the call left running ends. */
  afterEffects?(run: Run, call: CallState, job?: Promise<void>): Promise<Note>;
  /** The call has returned its output. */
  afterCall?(run: Run, call: CallState, outcome: ToolOutcome): Promise<Note>;

  /** The run would end with `status`. A block sends the model back to work, and later features are not asked. */
  beforeStop?(run: Run, status: RunStatus): Promise<Block>;
  /** The user's prompt has its answer. A block says what now waits for their approval, and how to give it. */
  afterAnswer?(run: Run): Promise<Block>;
  afterRun?(run: Run, status: RunStatus): Promise<void>;
  /** The user has had files changed between runs, as by accepting staged edits. */
  afterUserChange?(session: Session): Promise<void>;
  /** The user has moved on to another session. */
  leave?(session: Session): Promise<void>;
  close?(): Promise<void>;
}
