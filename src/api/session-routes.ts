// The HTTP routes that create, list and control sessions. Each passes its input on to the project.
import * as v from "valibot";
import { type Operation, operation } from "../agent/operation.ts";
import type { LiveRun } from "../agent/views/run-state.ts";
import { count, nonEmptyText } from "../config/fields.ts";
import type { Mode } from "../core/events.ts";
import type { SessionRow } from "../store/log.ts";
import type { Project } from "./project.ts";

export interface SessionEntry extends SessionRow {
  /** This is the position of the session's latest event. */
  last_seq: number;
  run: LiveRun | null;
}

export interface ModeState {
  /** A prompt that names no mode runs in this one. */
  mode: Mode;
  /** The session is kept in the mode. Otherwise the mode follows from the config and the plan. */
  is_chosen: boolean;
  /** The session's plan waits for the user. */
  awaits_approval: boolean;
}

export function createSessionRoutes(project: Project): Operation[] {
  const render = (output: unknown): string => JSON.stringify(output);
  const withoutInput = { input: v.object({}), render };
  return [
    operation({
      summary: "Create a session. Without a title, it takes the first line of its first message",
      input: v.object({ title: v.optional(v.pipe(nonEmptyText, v.maxLength(200))) }),
      names: { http: "POST /v1/sessions" },
      id: "createSession",
      run: ({ title }) => project.createSession(title),
      render,
    }),
    operation({
      summary: "List this project's sessions, the latest first",
      input: v.object({
        limit: v.optional(v.pipe(count, v.maxValue(1000)), 200),
        offset: v.optional(v.pipe(v.number(), v.safeInteger(), v.minValue(0)), 0),
      }),
      names: { http: "GET /v1/sessions" },
      run: ({ limit, offset }) => project.listSessions(limit, offset),
      render,
    }),
    operation({
      summary: "Describe a session, and the run that it has going",
      input: v.object({ id: v.string() }),
      names: { http: "GET /v1/sessions/{id}" },
      run: ({ id }) => project.describeSession(id),
      render,
    }),
    operation({
      ...withoutInput,
      summary: "Say which mode the session is in",
      names: { http: "GET /v1/sessions/{id=session}/mode" },
      run: (_, { session }) => project.readMode(session.id),
    }),
    operation({
      ...withoutInput,
      summary: "End what this process has running for a session, such as background jobs",
      names: { http: "POST /v1/sessions/{id=session}/leave" },
      run: (_, { session }) => project.leave(session.id),
    }),
    operation({
      ...withoutInput,
      summary: "Interrupt the session's run, in whichever process holds it",
      names: { http: "POST /v1/sessions/{id=session}/cancel" },
      run: (_, { session }) => ({ cancelled: project.cancel(session.id) }),
    }),
  ];
}
