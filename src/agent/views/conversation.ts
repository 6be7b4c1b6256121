// The views of what has been said: all that the model sees, and a recap for the user.
import type { Events, View } from "../../core/events.ts";
import { getText, getToolCalls, type Message, text, type UserMessage } from "../../core/message.ts";

export interface Conversation {
  /** The model sees these messages. Between compactions they only grow, so each request extends the one before. */
  messages: Message[];
  frozen: Events["context.frozen"] | undefined;
  /** A compaction has broken the cache anyway, so the system prompt may be built afresh. */
  isStale: boolean;
  /** This has the latest text that the model was given on each topic. */
  briefed: Map<string, string>;
  callIds: Set<string>;
  /** These calls have no result yet. The value says whether each had begun. */
  unanswered: Map<string, boolean>;
}

export const conversation: View<Conversation> = {
  name: "conversation",
  initial: () => ({
    messages: [],
    frozen: undefined,
    isStale: false,
    briefed: new Map(),
    callIds: new Set(),
    unanswered: new Map(),
  }),
  on: {
    "context.frozen": (state, frozen) => {
      state.frozen = frozen;
      state.isStale = false;
      state.messages = dropBoundReasoning(state.messages);
    },
    "context.compacted": (state, { messages }) => {
      state.messages = messages;
      state.isStale = true;
      state.briefed.clear();
    },
    "user.prompted": (state, { content }) => state.messages.push({ role: "user", content }),
    "note.added": (state, note) => {
      state.messages.push(toNoteMessage(note.text, note.topic ? "briefing" : "note"));
      if (note.topic) state.briefed.set(note.topic, note.text);
    },
    "model.replied": (state, { message }) => {
      state.messages.push(message);
      for (const { id } of getToolCalls(message)) {
        state.callIds.add(id);
        state.unanswered.set(id, false);
      }
    },
    "model.interrupted": (state, partial) =>
      state.messages.push({ role: "assistant", origin: partial.origin, content: [text(partial.text)] }),
    "call.started": (state, { callId }) => state.unanswered.set(callId, true),
    "call.finished": (state, { details: _, ...result }) => {
      state.messages.push({ role: "tool", ...result });
      state.unanswered.delete(result.callId);
    },
  },
};

export function toNoteMessage(note: string, from: UserMessage["from"]): UserMessage {
  return { role: "user", from, content: [text(`<bmo-note>\n${note}\n</bmo-note>`)] };
}

/** Drops the reasoning that a provider no longer accepts once what comes before the messages has changed. */
export function dropBoundReasoning(messages: readonly Message[]): Message[] {
  return messages.map((message) => {
    if (message.role !== "assistant") return message;
    const content = message.content.filter((part) => part.type !== "reasoning" || !part.boundToPrefix);
    return content.length === message.content.length ? message : { ...message, content };
  });
}

const EXCHANGES = 3;

interface Said {
  role: "user" | "assistant";
  text: string;
}

/** The recap has the last few prompts, without their attachments, each with the last words that the model gave it. */
export const recap: View<Said[]> = {
  name: "recap",
  initial: () => [],
  on: {
    "user.prompted": (said, { content }) => {
      said.push({ role: "user", text: getText({ content: content.slice(0, 1) }) });
      const starts = said.flatMap(({ role }, index) => (role === "user" ? [index] : []));
      said.splice(0, starts.at(-EXCHANGES) ?? 0);
    },
    "model.replied": (said, { message }) => answer(said, getText(message)),
    "model.interrupted": (said, { text }) => answer(said, text),
  },
};

function answer(said: Said[], text: string): void {
  if (!text.trim()) return;
  if (said.at(-1)?.role === "assistant") said.pop();
  said.push({ role: "assistant", text });
}
