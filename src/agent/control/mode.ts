import * as v from "valibot";
import { oneOf } from "../../config/fields.ts";
import { MODES, type Mode, type Session } from "../../core/events.ts";
import { readChosenMode, readMode } from "../mode.ts";
import { type Operation, operation } from "../operation.ts";
import { readPlan } from "../plan.ts";
import { type AgentRuntime, findSession } from "../runtime.ts";

export interface ModeState {
  /** That of a prompt which names none. */
  mode: Mode;
  /** The session is kept in it. Otherwise it follows from the config and the plan. */
  is_chosen: boolean;
  /** The session's plan waits for the user. */
  awaits_approval: boolean;
}

export interface ModeControl {
  mode: Operation<unknown, ModeState>;
  /** `if_begun` leaves a session alone that has no events, so that it does not become the folder's latest. */
  chooseMode: Operation<{ mode: Mode; if_begun?: boolean }, ModeState>;
}

export function modeControlOf(parts: AgentRuntime): ModeControl {
  const stateOf = (session: Session): ModeState => ({
    mode: readMode(session, parts.features),
    is_chosen: readChosenMode(session) !== undefined,
    awaits_approval: readPlan(session)?.status === "waiting",
  });

  return {
    mode: operation({
      summary: "Say which mode the session is in",
      input: v.object({}),
      names: { http: "GET /v1/sessions/{id=session}/mode" },
      run: (_, { session }) => stateOf(session),
      render: ({ mode }) => mode,
    }),
    chooseMode: operation({
      summary: "Keep the session in a mode, from now on and in the run that it has going",
      input: v.object({ mode: oneOf(MODES), if_begun: v.optional(v.boolean()) }),
      names: {},
      run: ({ mode, if_begun }, call) => {
        const session = findSession(parts, call.session.id);
        if (session.lastSeq === 0 && if_begun) return stateOf(session);
        if (session.lastSeq === 0) session.touch();
        session.append("mode.set", { mode, isChoice: true });
        return stateOf(session);
      },
      render: ({ mode }) => mode,
    }),
  };
}
