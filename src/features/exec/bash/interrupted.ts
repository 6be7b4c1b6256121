import { INTERRUPTED_CALL } from "../../../agent/index.ts";
import type { Session, View } from "../../../core/events.ts";
import { text } from "../../../core/message.ts";
import { outputLeftIn } from "./capture.ts";

declare module "../../../core/events.ts" {
  interface Events {
    /** `path` is the file that the output goes to as it comes. */
    "command.started": { callId: string; path: string };
  }
}

const unfinishedCommands: View<Map<string, string>> = {
  name: "unfinishedCommands",
  initial: () => new Map(),
  on: {
    "command.started": (open, { callId, path }) => open.set(callId, path),
    "call.finished": (open, { callId }) => open.delete(callId),
  },
};

/** Gives a command that was running when bmo died its result, with what it had printed. */
export function answerInterrupted(session: Session): string[] {
  for (const [callId, file] of [...session.fold(unfinishedCommands)]) {
    const status = `${INTERRUPTED_CALL} bmo was killed or crashed.`;
    const report = [outputLeftIn(file).trimEnd(), `[${status}]`].filter(Boolean).join("\n");
    session.append("call.finished", { callId, content: [text(report)], isError: true, details: { status } });
  }
  return [];
}
