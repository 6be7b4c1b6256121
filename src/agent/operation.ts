// An operation is declared once, and tools, commands, slash commands and HTTP routes all derive from it.
import type * as v from "valibot";
import { flag } from "../config/fields.ts";
import type { Effect } from "../core/effect.ts";
import { Refusal } from "../core/errors.ts";
import type { Mode, Session } from "../core/events.ts";
import type { Choice } from "../core/format.ts";
import type { Image, Json, ResultDetails, ToolKind } from "../core/message.ts";
import type { ChosenModel } from "../core/model.ts";
import type { Run } from "./run.ts";
import type { OperationId } from "./services.ts";

/** A call is one use of an operation, by the model or the user. */
export interface Call {
  readonly id: string;
  /** In a call by the user, reading this throws if the folder has no session. */
  readonly session: Session;
  /** The session was asked for by this id. Without one, `session` is merely the folder's latest. */
  readonly sessionName: string | undefined;
  /** This run makes the call, and holds the session's lease. It is absent when the user makes the call. */
  readonly run?: Run;
  readonly signal: AbortSignal;
  /** Does `work` under the session's lease, once it is stored and repaired, so that `work` may add to its history. */
  withLease<Result>(work: () => Promise<Result>): Promise<Result>;
  /**
   * Has effects that are found along the way judged like the declared ones. It throws a `Refusal` if they are refused.
   * In the user's own calls nothing is judged.
   */
  authorize(effects: Effect[]): Promise<void>;
  /** Says that something goes on after the call has returned, until `ended` settles. The user's own calls lack this. */
  leaveRunning?(ended: Promise<void>): void;
  /** Asks the user for text that must not be shown or logged. A front end that cannot do so lacks this. */
  readonly askSecret?: (label: string) => Promise<string>;
  /** Shows the user `details` and asks yes or no. It is absent when nobody is there. */
  readonly confirm?: (details: string, question: string) => Promise<boolean>;
}

export interface PreparedCall<Output> {
  effects: Effect[];
  run(): Promise<Output>;
}

/** A task is a prompt, with the settings that hold for it alone. */
export interface Task {
  text: string;
  agent?: string;
  model?: string;
  /** The task runs in a session of its own, and only its answer joins this one. */
  subtask?: boolean;
}

export type Listing = "resident" | "indexed";

export interface Operation<Input = unknown, Output = unknown> {
  /** The model reads the summary as the tool's description, and help shows its first sentence. */
  summary: string;
  input: v.GenericSchema<unknown, Input>;
  /** This is another program's own JSON Schema, which `input` checks against. The model is shown it as it is. */
  parameters?: Record<string, Json>;
  /**
   * `cli` and `slash` may end in arguments that fill keys of the input, such as `<required>`, `[optional]` or a
   * `[...list]`. `http` is a method and a path, in which `{id=run}` fills the key `run`, and `{id=session}` names
   * the session.
   */
  names: { tool?: string; cli?: string; slash?: string; http?: string };
  kind?: ToolKind;
  /** A front end that calls the operation of its own accord finds it by this id. */
  id?: OperationId;
  /** The operation only reports, and gives programs and models the same JSON through every front end. */
  isStatus?: boolean;
  /**
   * A `resident` tool is in the model's tool list, and an `indexed` one is named in the prompt. `tool_help` finds the
   * rest.
   */
  listing?: Listing | ((model: ChosenModel) => Listing);
  /** Says why the tool cannot work here, if it cannot. It is then not offered, though a call still reaches it. */
  whyUnavailable?(run: Pick<Run, "isAttended">): string | undefined;
  /** The tool is offered this far below the user's own run. 0 keeps it from every sub-agent. */
  maxDepth?: number;
  /** The tool changes nothing, so it may run alongside others like it. */
  readOnly?: boolean;
  /** The tool changes work that is not on disk, which no effect declares, so read-only modes refuse it by name. */
  changesWork?: boolean;
  /** The operation works on `call.session`, so a front end lets the user choose one. */
  onSession?: boolean;
  /** When the operation is interrupted, it stops in good order and reports how far it got. */
  stopsInOrder?: boolean;
  /** `bmo serve-mcp` offers the tool without being configured to. */
  isExposedByDefault?: boolean;
  /** The command line leaves out the warnings about the config. */
  hidesConfigWarnings?: boolean;
  /** The operation is of use when the configuration is broken. */
  needsNoConfig?: boolean;
  /** Says in a line what a call is about, such as its path or command. */
  subject?(input: Input): string;
  /** Says whether a call shows or sets all of the file that it names, which makes earlier edits to it redundant. */
  coversWholeFile?(input: Input): boolean;
  /** Works out the call's effects. It changes nothing, and reads no content that `call.authorize` has not allowed. */
  prepare(input: Input, call: Call): Promise<PreparedCall<Output>>;
  /** Gives the output as text, for the model or the user. A JSON format prints the output itself. */
  render(output: Output): string;
  /** Gives the facts about a tool's result that other code reads. */
  details?(output: Output): ResultDetails;
  images?(output: Output): Image[];
  /** Anything but 0 is an error to the model. */
  exitCode?(output: Output): number;
  /** Lists what the operation's one argument may be, for completion and pickers. */
  choices?(call: Call): Promise<Choice[]>;
  /** Gives the run settings, such as the model, that a REPL should use from now on. */
  sets?(output: Output): Record<string, unknown>;
  /** Gives a task for the front end to give the agent next. A command or route for it takes run settings too. */
  prompts?(output: Output): Task | undefined;
  /** That task needs this mode. Where another has been named, the operation is refused. */
  taskMode?: Mode;
  /** Gives the session that a REPL should go on in afterwards. */
  movesTo?(output: Output): string | undefined;
  /** Gives a note that a REPL should begin a fresh session with. */
  seeds?(output: Output): string | undefined;
  /** At a terminal, the command line opens a REPL on that session. */
  opensRepl?: boolean;
}

/**
 * An operation that has effects declares them in `prepare`. One that touches only bmo's own records, so that policy has
 * nothing to judge, has a plain `run`.
 */
type OperationDeclaration<Input, Output> = Omit<Operation<Input, Output>, "prepare"> &
  (
    | { prepare: Operation<Input, Output>["prepare"]; run?: undefined }
    | { run(input: Input, call: Call): Output | Promise<Output>; prepare?: undefined }
  );

/** Declares an operation, and infers its types from its schema and its output. */
export function operation<Input, Output>(declaration: OperationDeclaration<Input, Output>): Operation<Input, Output> {
  if (declaration.prepare) return declaration;
  const { run, ...rest } = declaration;
  return { ...rest, prepare: async (input, call) => ({ effects: [], run: async () => run(input, call) }) };
}

/** Declares a status, which only reports on bmo's own records. */
export function status<Input, Output>(declaration: OperationDeclaration<Input, Output>): Operation<Input, Output> {
  return operation({ ...declaration, isStatus: true, readOnly: true });
}

export interface NamedOperation {
  name: string;
  /** The headline is the summary's first sentence. */
  headline: string;
  operation: Operation;
}

/** Lists the operations that have a name of one sort, in the order of those names. */
export function listNamed(surface: keyof Operation["names"], operations: Operation[]): NamedOperation[] {
  const named = operations.flatMap((operation) => {
    const name = operation.names[surface];
    return name ? [{ name, headline: operation.summary.replace(/\.( .*)?$/, ""), operation }] : [];
  });
  return named.sort((a, b) => (a.name < b.name ? -1 : 1));
}

/** Each front end carries these slash commands out itself. */
export const FRONT_END_COMMANDS: string[] = ["help", "new", "quit"];

export const yesFlag = flag("Do not ask first");

/** Asks the user to confirm a change. Where nobody is there, it goes on unless there is a `risk`. */
export async function confirmChange(call: Call, details: string, question: string, risk?: string): Promise<void> {
  const warned = risk ? `${details}\nBut ${risk}.` : details;
  if (!call.confirm && risk)
    throw new Refusal(`Nothing was changed. This would happen:\n${warned} Add --yes to go on.`);
  if (call.confirm && !(await call.confirm(warned, question))) throw new Refusal("Nothing was changed.");
}
