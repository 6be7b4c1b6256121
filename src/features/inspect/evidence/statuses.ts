import { type AgentRuntime, type Call, type Operation, type Run, readInput } from "../../../agent/index.ts";
import { Problem } from "../../../core/errors.ts";
import { newId } from "../../../core/hash.ts";
import { unlessAborted, withDeadline } from "../../../core/waiting.ts";
import { journalLines } from "./journal-lines.ts";

const PATIENCE_SECONDS = 3;

export function operationsOf({ features }: AgentRuntime): Operation[] {
  return features.flatMap((feature) => feature.operations ?? []);
}

/** Runs an operation with its defaults. A status that could start something takes `config_only`, and then does not. */
export async function glanceAt(operation: Operation, call: Call): Promise<unknown> {
  const reading = readInput(operation, { config_only: true });
  if ("faults" in reading) throw new Problem("It needs an argument.");
  const answer = operation.prepare(reading.input, call).then((plan) => plan.run());
  return withDeadline(PATIENCE_SECONDS, "It did not answer in time.", undefined, ({ signal }) =>
    unlessAborted(answer, signal),
  );
}

/** Has every status of a long session store its folds, so that whoever asks next reads only the log's tail. */
export async function warm(agent: AgentRuntime, run: Run): Promise<void> {
  const { session, signal } = run;
  const call: Call = {
    id: newId("call"),
    session,
    signal,
    sessionName: session.id,
    run,
    withLease: (work) => work(),
    authorize: () => Promise.reject(new Problem("A status has no effects.")),
  };
  journalLines(agent.manifests).total(session);
  for (const operation of operationsOf(agent)) {
    // It is only a cache, so a status that fails must not fail the run.
    if (operation.isStatus && operation.onSession) await glanceAt(operation, call).catch(() => {});
  }
}
