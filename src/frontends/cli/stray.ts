import { UsageProblem } from "../../core/errors.ts";
import { findMisspelt, findNearest } from "../../core/format.ts";

const UPGRADE = "To upgrade, install the new release over this one.";
const SET_UP = "To set up, just run bmo. bmo doctor checks the set-up.";

/** What people type out of habit from other programs, and what bmo has for it. */
const HABITS: Record<string, string> = {
  upgrade: UPGRADE,
  update: UPGRADE,
  "self-update": UPGRADE,
  init: SET_UP,
  install: SET_UP,
  setup: SET_UP,
  configure: SET_UP,
  login: "Did you mean bmo auth, or bmo mcp login?",
  logout: "Did you mean bmo auth --remove, or bmo mcp logout?",
  continue: "Did you mean bmo -c?",
  chat: "Did you mean bmo --mode chat?",
  exec: "Did you mean bmo run?",
  history: "Did you mean bmo session list?",
  ls: "Did you mean bmo session list?",
  settings: "Did you mean bmo config show?",
};

/**
 * Keeps what was meant as a command from reaching a model as a prompt. In a session that goes on, a lone word such
 * as `status` is a fair reply, so there only slips in a command's name are refused.
 */
export function refuseStrayCommand(commands: string[], words: string[], isReply: boolean): void {
  const [first = ""] = words;
  const word = first.toLowerCase();
  refuseHalfCommand(commands, words);

  const firstWords = commands.map((name) => name.split(" ")[0] ?? "");
  const closest = findNearest(word, firstWords);
  const isSlip = closest && (closest.distance === 0 || (closest.distance === 1 && closest.name.length > 3));
  const isLone = words.length === 1;
  const likely = isLone && isReply ? undefined : likelyFor(commands, word);
  const advice = likely ?? (isSlip ? `Did you mean bmo ${closest.name}?` : undefined);
  if (advice) {
    const way = isLone ? `To send the word as a prompt: bmo -- ${first}` : "Put a prompt in quotes.";
    throw new UsageProblem(`There is no command "${first}". ${advice}\n${way}`);
  }
  if (words.length > 1) {
    throw new UsageProblem(`There is no command "${first}". See bmo --help, or put a prompt in quotes.`);
  }
}

/** The longest run of leading words that several commands begin with, such as `session`. */
export function groupOf(commands: string[], words: string[]): string | undefined {
  const starts = words.map((_, index) => words.slice(0, index + 1).join(" "));
  return words[0]?.includes(" ")
    ? undefined
    : starts.findLast((start) => commands.some((name) => name.startsWith(`${start} `)));
}

function refuseHalfCommand(commands: string[], words: string[]): void {
  const group = groupOf(commands, words);
  if (!group) return;
  const members = commands.filter((name) => name.startsWith(`${group} `));
  const typed = words.slice(0, group.split(" ").length + 1).join(" ");
  const meant = typed !== group && findMisspelt(typed, members);
  if (meant) throw new UsageProblem(`There is no command "${typed}". Did you mean bmo ${meant}?`);
  throw new UsageProblem(`Use one of:${members.map((name) => `\n  bmo ${name}`).join("")}`);
}

function likelyFor(commands: string[], word: string): string | undefined {
  if (Object.hasOwn(HABITS, word)) return HABITS[word];
  const endings = word.includes(" ") ? [] : [` ${word}`, ` show-${word}`];
  const likely = commands.filter((name) => endings.some((ending) => name.endsWith(ending)));
  return likely.length > 0 ? `Did you mean ${likely.map((name) => `bmo ${name}`).join(", or ")}?` : undefined;
}
