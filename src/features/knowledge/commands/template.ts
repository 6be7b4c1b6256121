import { UsageProblem } from "../../../core/errors.ts";
import { formatSize } from "../../../core/format.ts";
import { MAX_PROMPT_BYTES } from "../../../core/message.ts";

const PLACEHOLDER = /(\\?)\$(ARGUMENTS\b|[1-9](?!\d))/g;
/** Quotes count only around a whole argument, so that an apostrophe stays one. */
const ARGUMENT = /"([^"]*)"(?!\S)|'([^']*)'(?!\S)|\S+/g;

/** Fills a template in one pass. What was typed beyond the arguments that it uses is appended. */
export function fillTemplate(template: string, typed: string): string {
  const words = [...typed.matchAll(ARGUMENT)];
  let used = 0;
  let added = 0;
  const filled = template.replace(PLACEHOLDER, (whole, backslash, key) => {
    if (backslash) return whole.slice(1);
    const isAll = key === "ARGUMENTS";
    const [bare = "", doubleQuoted, singleQuoted] = isAll ? [typed] : (words[Number(key) - 1] ?? []);
    used = Math.max(used, isAll ? words.length : Number(key));
    added += bare.length;
    if (added > MAX_PROMPT_BYTES) {
      throw new UsageProblem(`The task would be over ${formatSize(MAX_PROMPT_BYTES)}. Give shorter arguments.`);
    }
    return doubleQuoted ?? singleQuoted ?? bare;
  });
  const unused = words[used];
  return unused ? `${filled}\n\n${typed.slice(unused.index)}` : filled;
}
