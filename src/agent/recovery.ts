// Whoever adds to a session's history first takes its lease, and repairs what a crash has left open.
import type { Session } from "../core/events.ts";
import { plural } from "../core/format.ts";
import { text } from "../core/message.ts";
import type { StoredSession } from "../store/session.ts";
import type { Feature, Repair } from "./feature.ts";
import type { PreparedCall } from "./operation.ts";
import { type AgentRuntime, findSession } from "./runtime.ts";
import { conversation } from "./views/conversation.ts";
import { CUT_OFF, isRunOpen } from "./views/run-state.ts";

export const INTERRUPTED_CALL = "Interrupted, effects unknown: check what it did before repeating it.";

export interface Lease extends Disposable {
  repairs: Repair[];
}

/** Takes the session for this process alone, repairs it, and gives what follows a new run id. */
export async function takeLease(session: StoredSession, features: Feature[]): Promise<Lease> {
  const release = session.hold();
  try {
    const repairs = await repair(session, features);
    session.beginRun();
    return { repairs, [Symbol.dispose]: release };
  } catch (error) {
    release();
    throw error;
  }
}

export async function withLease<Result>(
  session: StoredSession,
  features: Feature[],
  work: (repairs: Repair[]) => Promise<Result>,
): Promise<Result> {
  using lease = await takeLease(session, features);
  return await work(lease.repairs);
}

async function repair(session: StoredSession, features: Feature[]): Promise<Repair[]> {
  const wasCutOff = isRunOpen(session);
  const openCalls = session.fold(conversation).unanswered.size;
  const repairs: Repair[] = [];
  for (const feature of features) {
    const made = (await feature.repair?.(session)) ?? [];
    repairs.push(...made.map((each) => (typeof each === "string" ? { text: each } : each)));
  }
  closeUnanswered(session, "bmo was killed or crashed.");
  if (repairs.length > 0) session.append("note.added", { text: repairs.map((each) => each.text).join("\n") });
  if (!wasCutOff) return repairs;

  session.append("run.ended", { ...CUT_OFF, isCutOff: true });
  const calls =
    openCalls > 0 ? ` The model is told of ${plural(openCalls, "unfinished call")}; none is run again.` : "";
  return [{ text: `The last run was cut off, and has been closed.${calls}` }, ...repairs];
}

/** Gives a result to every call that has none, so that the history stays valid and nothing is run again. */
export function closeUnanswered(session: Session, why: string): void {
  for (const [callId, hadBegun] of [...session.fold(conversation).unanswered]) {
    const content = [text(`${hadBegun ? INTERRUPTED_CALL : "Not run."} ${why}`)];
    session.append("call.finished", { callId, content, isError: true });
  }
}

/**
 * Lets the user do what a tool would. The call is prepared and run under the session's lease, and the model gets a
 * note.
 */
export async function prepareForUser<Output>(
  agent: AgentRuntime,
  sessionId: string,
  prepare: (session: Session) => Promise<PreparedCall<Output>>,
  describe: (output: Output) => string,
): Promise<PreparedCall<Output>> {
  const session = findSession(agent, sessionId);
  async function run(): Promise<Output> {
    using _lease = await takeLease(session, agent.features);
    const before = session.lastSeq;
    const output = await (await prepare(session)).run();
    session.append("note.added", { text: describe(output) });
    const [changed] = session.read(["files.changed"], before);
    for (const feature of changed ? agent.features : []) await feature.afterUserChange?.(session);
    return output;
  }
  return { effects: [], run };
}
