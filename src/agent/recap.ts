import type { View } from "../core/events.ts";
import { textOf } from "../core/message.ts";

const EXCHANGES = 3;

export interface Said {
  role: "user" | "assistant";
  text: string;
}

/** The last few prompts, without their attachments, each with the last words that the model gave it. */
export const recap: View<Said[]> = {
  name: "recap",
  initial: () => [],
  on: {
    "user.prompted": (said, { content }) => {
      said.push({ role: "user", text: textOf({ content: content.slice(0, 1) }) });
      const starts = said.flatMap(({ role }, index) => (role === "user" ? [index] : []));
      said.splice(0, starts.at(-EXCHANGES) ?? 0);
    },
    "model.replied": (said, { message }) => answer(said, textOf(message)),
    "model.interrupted": (said, { text }) => answer(said, text),
  },
};

function answer(said: Said[], text: string): void {
  if (!text.trim()) return;
  if (said.at(-1)?.role === "assistant") said.pop();
  said.push({ role: "assistant", text });
}
