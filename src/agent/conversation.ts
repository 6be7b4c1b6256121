import type { Events, View } from "../core/events.ts";
import { callsOf, type Message, text } from "../core/message.ts";

export interface Conversation {
  /** What the model sees. It only ever grows, so each request extends the one before. */
  messages: Message[];
  frozen: Events["context.frozen"] | undefined;
  /** The latest text that the model has on each topic. */
  briefed: Map<string, string>;
  callIds: Set<string>;
  /** Calls without a result, and whether each had begun. */
  unanswered: Map<string, boolean>;
  isRunOpen: boolean;
  /** The model that the user last named for this session. */
  namedModel: string | undefined;
}

export const conversation: View<Conversation> = {
  initial: () => ({
    messages: [],
    frozen: undefined,
    briefed: new Map(),
    callIds: new Set(),
    unanswered: new Map(),
    isRunOpen: false,
    namedModel: undefined,
  }),
  on: {
    "run.started": (state, run) => {
      state.isRunOpen = true;
      if (run.modelWasNamed) state.namedModel = run.model;
    },
    "run.ended": (state) => {
      state.isRunOpen = false;
    },
    "context.frozen": (state, frozen) => {
      state.frozen = frozen;
    },
    "user.prompted": (state, { content }) => state.messages.push({ role: "user", content }),
    "note.added": (state, note) => {
      state.messages.push({ role: "user", content: [text(`<bmo-note>\n${note.text}\n</bmo-note>`)] });
      if (note.topic) state.briefed.set(note.topic, note.text);
    },
    "model.replied": (state, { message }) => {
      state.messages.push(message);
      for (const { id } of callsOf(message)) {
        state.callIds.add(id);
        state.unanswered.set(id, false);
      }
    },
    "model.interrupted": (state, partial) =>
      state.messages.push({ role: "assistant", origin: partial.origin, content: [text(partial.text)] }),
    "call.started": (state, { callId }) => state.unanswered.set(callId, true),
    "call.finished": (state, result) => {
      state.messages.push({ role: "tool", ...result });
      state.unanswered.delete(result.callId);
    },
  },
};
