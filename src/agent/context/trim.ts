import { type Content, type Message, text } from "../../core/message.ts";
import { abridgeArguments, isUsers } from "./exchanges.ts";
import { abridge, weighMessages, weighText } from "./weight.ts";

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
  const notice = "cut to fit the context window; ask for a smaller part if you need it";
  const trimmed = (cap: number): Message[] =>
    messages.map((message) => {
      if (message.role === "tool") return { ...message, content: capped(message.content, cap, () => notice) };
      if (message.role === "user") return message;
      const content = message.content.flatMap((part): typeof message.content => {
        if (part.type === "tool_call") return [{ ...part, arguments: abridgeArguments(part.arguments, cap, "cut") }];
        if (part.type === "text") return [text(abridge(part.text, cap))];
        // Reasoning goes back whole or not at all.
        return weighText(part.text) > cap ? [] : [part];
      });
      return { ...message, content };
    });
  return trimmed(capFor(target, (cap) => weighMessages(trimmed(cap))));
}

/**
 * The last resort, without which one huge paste would end a session for good: the largest of the user's earlier
 * prompts are cut, each naming the file that holds it whole. The latest prompt is never touched.
 */
export function trimPrompts(
  messages: readonly Message[],
  target: number,
  setAside: (text: string) => string,
): Message[] {
  const latest = messages.findLastIndex(isUsers);
  const trimmed = (cap: number, store: (text: string) => string): Message[] =>
    messages.map((message, index) => {
      if (message.role !== "user" || !isUsers(message) || index === latest) return message;
      return { ...message, content: capped(message.content, cap, (whole) => `the whole is in ${store(whole)}`) };
    });
  return trimmed(
    capFor(target, (cap) => weighMessages(trimmed(cap, () => ""))),
    setAside,
  );
}

function capped(content: Content[], cap: number, noticeFor: (whole: string) => string): Content[] {
  return content.map((part) => {
    if (part.type === "image")
      return weighMessages([{ role: "user", content: [part] }]) > cap ? text(IMAGE_GONE) : part;
    return weighText(part.text) > cap ? text(abridge(part.text, cap, noticeFor(part.text))) : part;
  });
}
