import { type Content, type Message, text, textOf } from "../../core/message.ts";
import { noteMessage } from "../conversation.ts";
import { abridgeArguments, isUsers } from "./exchanges.ts";
import { abridge, estimateMessageTokens, estimateTokens } from "./weight.ts";

const LEAST_WEIGHT = 60;
const IMAGE_GONE = "[An image was dropped here to fit the context window.]";

/** The largest cap on one part for which `weigh` comes within the target, or else the least cap of all. */
export function capFor(target: number, weigh: (cap: number) => number): number {
  let low = LEAST_WEIGHT;
  let high = Math.max(low, Math.ceil(target));
  while (high - low > low / 16) {
    const middle = Math.ceil((low + high) / 2);
    if (weigh(middle) <= target) low = middle;
    else high = middle - 1;
  }
  return low;
}

/** Cuts the largest of the model's own results, arguments and words down to one size, until the whole fits. */
export function trimWork(messages: readonly Message[], target: number): Message[] {
  const trimmed = (cap: number): Message[] =>
    messages.map((message) => {
      if (message.role === "tool") return { ...message, content: capped(message.content, cap) };
      if (message.role === "user") return message;
      // The reasoning of one reply hangs together, so it goes back whole or not at all.
      const keepsReasoning = message.content.every(
        (part) => part.type !== "reasoning" || estimateTokens(part.text) <= cap,
      );
      const content = message.content.flatMap((part): typeof message.content => {
        if (part.type === "tool_call") return [{ ...part, arguments: abridgeArguments(part.arguments, cap, "cut") }];
        if (part.type === "text") return [text(abridge(part.text, cap))];
        return keepsReasoning ? [part] : [];
      });
      return { ...message, content };
    });
  return trimmed(capFor(target, (cap) => estimateMessageTokens(trimmed(cap))));
}

/**
 * The last resort, without which a huge paste or a great many prompts would end a session for good. Earlier prompts
 * go whole into a file, and one note names it: huge ones first, then the oldest. The latest is never touched.
 */
export function setPromptsAside(messages: Message[], weight: number, setAside: (text: string) => string): Message[] {
  const weightOf = (message: Message): number => estimateMessageTokens([message]);
  const isArchive = (message: Message): boolean => message.role === "user" && message.from === "archive";
  const prompts = messages.filter((message) => isUsers(message) && !isArchive(message));
  const [first, ...later] = prompts.slice(0, -1);
  // The first prompt is the likeliest to set the task, so it is the last to go.
  const earlier = first ? [...later, first] : [];
  const isHuge = (message: Message): boolean => weightOf(message) > weight / 2;

  const leaving = new Set<Message>();
  let rest = estimateMessageTokens(prompts);
  for (const prompt of [...earlier.filter(isHuge), ...earlier.filter((each) => !isHuge(each))]) {
    if (rest <= weight) break;
    leaving.add(prompt);
    rest -= weightOf(prompt);
  }
  if (leaving.size === 0) return messages;

  const isGone = (message: Message): boolean => leaving.has(message) || isArchive(message);
  const whole = messages.filter(isGone).map(textOf).join("\n\n---\n\n");
  const glimpse = abridge(whole.replace(/<\/?bmo-note>/g, ""), Math.max(LEAST_WEIGHT, weight / 4));
  const note = noteMessage(
    `Earlier messages from the user no longer fit. They are whole in ${setAside(whole)}\n${glimpse}`,
    "archive",
  );
  const at = messages.findIndex(isGone);
  return messages.flatMap((message, index) => (index === at ? [note] : isGone(message) ? [] : [message]));
}

function capped(content: Content[], cap: number): Content[] {
  const notice = "cut to fit the context window; ask for a smaller part if you need it";
  return content.map((part) => {
    if (part.type === "text") return text(abridge(part.text, cap, notice));
    return estimateMessageTokens([{ role: "user", content: [part] }]) > cap ? text(IMAGE_GONE) : part;
  });
}
