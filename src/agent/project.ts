import type { Environment } from "../config/dirs.ts";
import type { Table } from "../config/settings.ts";
import { UsageProblem } from "../core/errors.ts";
import type { Event, Follower, Session } from "../core/events.ts";
import { newId } from "../core/hash.ts";
import type { Choice } from "../core/words.ts";
import type { EditorBuffers } from "../workspace/buffers.ts";
import { type Control, controlOf } from "./control/index.ts";
import { ExternalToolSession } from "./guest.ts";
import { readInput } from "./input.ts";
import type { Call, Operation } from "./operation.ts";
import { withLease } from "./recovery.ts";
import { type AgentRuntime, findSession } from "./runtime.ts";

export interface ProjectOptions {
  folder: string;
  env: Environment;
  /** What the command line sets, in the shape of a config file. */
  flags?: Table;
  autoApprove?: boolean;
  /** Tools that need no prompt, besides those in the config. */
  approvedTools?: string[];
  trustProject?: boolean;
  /** An editor's open files, which the file tools then go through. */
  buffers?: EditorBuffers;
  /** Read no config file, for help and for operations that need none. */
  withoutConfig?: boolean;
}

export type OpenProject = (options: ProjectOptions) => Project;

export interface Invocation {
  /** By default the working folder's latest. */
  session?: string;
  signal?: AbortSignal;
  /** How the surface spells an input's key, for errors. */
  spell?(key: string): string;
  askSecret?: Call["askSecret"];
  confirm?: Call["confirm"];
}

/** All that a front end sees. */
export interface Project {
  cwd: string;
  /** Where bmo keeps its records. It may not exist yet. */
  dataFolder: string;
  operations: Operation[];
  control: Control;
  /** What the user should be told about the configuration. */
  warnings: string[];
  /** Project settings that are ignored until trusted, as lines of TOML. */
  untrusted: string[];
  /** Hides the values of known secrets. */
  mask(text: string): string;
  /** Runs an operation for the user, whose asking is its approval. */
  invoke<Input, Output>(operation: Operation<Input, Output>, input: unknown, how?: Invocation): Promise<Output>;
  /** What the operation's argument may be. */
  choices(operation: Operation, how?: Invocation): Promise<Choice[]>;
  /** For the views and blobs of one of this project's sessions. */
  session(id: string): Session;
  follow(session: string, after: number | "now", follower: Follower): () => void;
  /** The events after a position, read as they are taken. */
  read(session: string, after: number): Iterable<Event>;
  /** Lets another program call bmo's tools, under the run settings that it was launched with. */
  receive(settings: unknown, how?: Invocation): ExternalToolSession;
  close(): Promise<void>;
}

export function assembleProject(parts: AgentRuntime, notices: Pick<Project, "warnings" | "untrusted">): Project {
  const control = controlOf(parts);
  return {
    ...notices,
    cwd: parts.workspace.cwd,
    dataFolder: parts.rules.dirs.data,
    mask: (text) => parts.mask.text(text),
    operations: parts.features.flatMap((feature) => feature.operations ?? []),
    control,

    async invoke(operation, given, how = {}) {
      return (await operation.prepare(inputFor(operation, given, how), callOf(parts, how))).run();
    },

    choices: async (operation, how = {}) => (await operation.choices?.(callOf(parts, how))) ?? [],

    session: (id) => findSession(parts, id),
    follow: (session, after, follower) => findSession(parts, session).follow(after, follower),

    read: (session, after) => findSession(parts, session).read(undefined, after),

    receive: (settings, how = {}) =>
      new ExternalToolSession(parts, inputFor(control.open, settings, how), (signal) => callOf(parts, { signal })),

    async close() {
      for (const feature of parts.features) await feature.close?.();
      parts.log.close();
    },
  };
}

/** The operation whose command, without its arguments, is `words`. */
export function commandOf(project: Project, words: string): Operation {
  const isNamed = (name = ""): boolean => name.split(/ [<[]/)[0] === words;
  const found = project.operations.find(({ names }) => isNamed(names.slash) || isNamed(names.cli));
  if (!found) throw new Error(`The operation "${words}" is missing`);
  return found;
}

function inputFor<Input>(operation: Operation<Input, unknown>, given: unknown, how: Invocation): Input {
  const reading = readInput(operation, given);
  if ("input" in reading) return reading.input;
  const faults = reading.faults.map(({ key, fault }) => `${how.spell?.(key) ?? key} ${fault}`);
  throw new UsageProblem(`${faults.join("; ")}.`);
}

function callOf(parts: AgentRuntime, how: Invocation): Call {
  return {
    id: newId("call"),
    get session() {
      // To look at a session is harmless from anywhere. What goes on with one finds it again, in this project.
      return findSession(parts, how.session, "anywhere");
    },
    signal: how.signal ?? new AbortController().signal,
    authorize: async () => {},
    askSecret: how.askSecret,
    confirm: how.confirm,
    sessionName: how.session,

    withLease(work) {
      const session = findSession(parts, how.session);
      return withLease(session, parts.features, () => {
        session.touch();
        return work();
      });
    },
  };
}
