import {
  asInner,
  type Command,
  type Conduct,
  type Context,
  type Feed,
  FILES,
  feedOf,
  type Judged,
  literal,
  UNSEEN,
  type Word,
} from "./command.ts";
import { type Arguments, parseArguments } from "./flags.ts";
import { flagEffects } from "./places.ts";

const FLAGS = `-0rtx -eil? -dEIJLnPRSs= -a< --null --no-run-if-empty --verbose --exit --eof --replace --max-lines
  --delimiter= --max-args= --max-procs= --max-chars= --arg-file<`;
/** The most lines for which a command that has them inside its words is judged one by one. */
const MAX_LINES = 20;

export async function xargs(command: Command): Promise<Conduct> {
  const parsed = parseArguments(command.args, FLAGS, true);
  const feed = await feedOf(command);
  const own = await flagEffects(parsed, command);
  if (feed?.kind === "foreseen") return { readOnly: parsed.listed, effects: own };

  const marker = parsed.values("-I -J -i --replace").at(-1)?.text ?? (parsed.has("-i --replace") ? "{}" : undefined);
  const template = parsed.operands.length > 0 ? parsed.operands : [literal("echo")];
  const items = own.length > 0 || parsed.has("-a --arg-file") ? undefined : itemsOf(feed, parsed);
  const context: Context = { ...command, starter: "program", input: undefined };
  const { effects, hardening } = await judgeFed(template, marker, items, context);
  // Given no input at all, it still runs the command once, and `grep -r` then searches the working folder.
  if (marker === undefined && !parsed.has("-r --no-run-if-empty")) {
    effects.push(...(await command.judge(template, context)).effects.filter(({ kind }) => kind !== "exec"));
  }
  if (marker !== undefined && feed?.kind === "text") {
    for (const line of feed.text.trim().split("\n").slice(0, MAX_LINES)) {
      const words = template.map((word) => ({ ...word, text: word.text.replaceAll(marker, () => line) }));
      effects.push(...asInner((await command.judge(words, context)).effects));
    }
  }
  return { readOnly: parsed.listed && !hardening, effects: [...own, ...effects] };
}

/** Each line whole and in the pieces that it may be split into. Undefined if they are not known. */
function itemsOf(feed: Feed | undefined, parsed: Arguments): string[] | undefined {
  if (feed?.kind !== "text" && feed?.kind !== "names") return undefined;
  if (parsed.values("-d --delimiter").some(({ text }) => !/^(\n|\\n|\\0)$/.test(text))) return undefined;
  const lines = feed.kind === "text" ? feed.text.split("\n") : feed.names;
  const bare = lines.map((line) => line.replace(/["'\\]/g, "").trim());
  const pieces = bare.flatMap((line) => line.split(/\s+/));
  return [...new Set([...pieces, ...bare, ...lines])].filter((item) => item !== "");
}

/** A command that is given file names, at the end of its words or wherever `marker` stands. */
export function judgeFed(
  template: Word[],
  marker: string | undefined,
  items: string[] | undefined,
  context: Context,
): Promise<Judged> {
  const known = (items ?? []).map((text): Word => ({ text, known: true, open: "unseen" }));
  const fed = [...known, items && !items.some((item) => item.startsWith("-")) ? FILES : UNSEEN];
  if (marker === undefined) return context.judge([...template, ...fed], context);
  const words = template.flatMap((word) => {
    if (!word.known || !word.text.includes(marker)) return word;
    if (word.text === marker) return fed;
    return { ...UNSEEN, text: word.text, guess: [word.text.replaceAll(marker, "${_}")] };
  });
  return context.judge(words, context);
}
