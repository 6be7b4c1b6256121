import * as v from "valibot";
import { nonEmptyText } from "../../config/fields.ts";
import type { Session } from "../../core/events.ts";
import type { Operation } from "../operation.ts";

const session_id = v.optional(v.pipe(nonEmptyText, v.description("Another session of this project")));

/** A status as a tool: it answers in JSON, and may be asked about another session. */
export function statusTool(status: Operation, findSession: (id: string) => Session): Operation {
  const asJson = { ...status, render: (output: unknown): string => JSON.stringify(output), exitCode: undefined };
  if (!status.onSession) return asJson;
  const { entries } = status.input as v.GenericSchema & { entries: v.ObjectEntries };
  return {
    ...asJson,
    input: v.object({ ...entries, session_id }),
    prepare(given, call) {
      const { session_id: id, ...input } = given as { session_id?: string };
      if (!id) return status.prepare(input, call);
      // A spread would look for the call's own session, and there may be none.
      const elsewhere = Object.create(call, { session: { value: findSession(id) }, sessionName: { value: id } });
      return status.prepare(input, elsewhere);
    },
  };
}
