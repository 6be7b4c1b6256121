import type { CallToolResult } from "@modelcontextprotocol/sdk/types.js";
import * as v from "valibot";
import { nonEmptyText, operation, type Project } from "../../api/index.ts";
import { text } from "../../core/message.ts";
import type { Attendant } from "./attendant.ts";

/** Declares `bmo_run`. Invoking it only reads the task. */
export const TASK = operation({
  summary:
    "Hand a whole task to bmo, a coding agent that reads, edits and runs commands in this project. " +
    "Returns its answer, then the run's status, changed files, refused actions, cost and session_id.",
  input: v.strictObject(
    {
      prompt: v.pipe(v.string(), v.regex(/\S/, "must not be blank"), v.description("The task, with all that it needs")),
      session_id: v.optional(v.pipe(nonEmptyText, v.description("From an earlier result, to continue that session"))),
    },
    "is not an argument: bmo_run takes prompt and session_id",
  ),
  names: { tool: "bmo_run" },
  run: (task) => task,
  render: (task) => task.prompt,
});

export async function runTask(
  project: Project,
  settings: object,
  args: object,
  attendant: Attendant,
): Promise<CallToolResult> {
  const task = await project.invoke(TASK, args);
  const opening = { ...settings, session: task.session_id };
  const { session_id: session } = await project.open(opening);
  const { signal, attended, follower } = attendant.callerIn(session);
  attendant.tell(`Working in session ${session}`);

  const stopFollowing = project.session(session).follow("now", follower);
  const prompt = { ...settings, text: task.prompt, attended };
  const result = await project.prompt(session, prompt, { signal }).finally(stopFollowing);
  const { text: answer, ...rest } = result;
  return {
    content: [answer, JSON.stringify(rest)].filter(Boolean).map(text),
    structuredContent: { ...result },
    isError: result.status !== "completed",
  };
}
