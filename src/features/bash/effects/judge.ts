import type { Exec } from "../../../core/effect.ts";
import { programName } from "../../../policy/commands.ts";
import { BUILTINS } from "./builtins.ts";
import { type Conduct, type Context, isLater, isUnseen, type Judged, spellingOf, type Word } from "./command.ts";
import { identify, type Program } from "./program.ts";
import { readingOf, unknownProgram } from "./programs.ts";

/** How many commands may stand one inside the other. */
const MAX_DEPTH = 24;
const MULTI_CALL = /^(busybox|toybox|coreutils)$/;

/** The exec of a command, then all else that it does. `resolved` is the file that the shell found for it. */
export async function judgeCommand(words: Word[], context: Context, resolved?: string): Promise<Judged> {
  const [first, ...args] = words;
  context.scene.signal.throwIfAborted();
  if (!first) return { effects: [] };
  if (context.depth > MAX_DEPTH) {
    return { effects: [{ ...execOf(words), doubt: "commands are nested too deeply to check", spellings: [[null]] }] };
  }
  if (!first.known) {
    context.foresight.blind = true;
    return { effects: isLater(first) ? [] : [execOf(words)] };
  }
  const within = { ...context, depth: context.depth + 1 };
  if (context.starter === "bmo" && !resolved && context.foresight.functions.has(first.text)) {
    return { effects: [{ ...execOf(words), readOnly: true }] };
  }
  const builtin = context.starter === "program" || resolved ? undefined : BUILTINS.get(first.text);
  if (builtin) return conclude(words, await builtin({ ...within, name: first.text, args }));

  const program = await identify(first.text, context, resolved);
  if (context.running && context.starter === "bmo" && !program.found && first.text !== "kill") {
    return { effects: [{ ...execOf(words), readOnly: true }] };
  }
  if (program.altered.some((setting) => !setting.includes("="))) context.foresight.blind = true;
  const name = nameToRead(first.text, program);
  const conduct = await (readingOf(name) ?? unknownProgram)({ ...within, name, args });
  const isHidden = (word: Word): boolean => isUnseen(word) && !(word.files && conduct.takesFiles);
  const isPlain = program.usual && name === programName(first.text) && !context.lost;
  const readOnly = conduct.readOnly && isPlain && !args.some(isHidden);
  return conclude(words, { ...conduct, readOnly }, program);
}

/** A link of another name still does what its target does. */
function nameToRead(written: string, { realName, usual }: Program): string {
  const name = programName(written);
  if (MULTI_CALL.test(realName) || !readingOf(realName)) return name;
  return usual && readingOf(name) ? name : realName;
}

function conclude(words: Word[], conduct: Conduct, program?: Program): Judged {
  const { effects, blocked, doubt, hardening, prints } = conduct;
  const changes = effects.some((effect) => effect.kind === "exec" && !effect.readOnly);
  // Hardening is inherited, and would switch off the hooks of a `git commit` beside the `git status`.
  const readOnly = conduct.readOnly && !(hardening && changes);
  const exec: Exec = { ...execOf(words), readOnly, blocked, doubt };
  const spellings = conduct.spellings ?? exec.spellings ?? [];
  const renamed = program ? spellings.slice(0, 1).map((spelling) => spelling.with(0, program.realName)) : [];
  exec.spellings = [...spellings, ...renamed, spellingOf(words.slice(0, 1))];
  if (program && program.altered.length > 0) {
    exec.altered = program.altered;
    exec.text = [
      ...program.altered.map((setting) => (setting.includes("=") ? setting : `${setting}=…`)),
      exec.text,
    ].join(" ");
  }
  return { effects: [exec, ...effects], ...(readOnly && { hardening, prints }) };
}

function execOf(words: Word[]): Exec {
  const firstOpen = words.findIndex((word) => word.open);
  const argv = words.slice(0, firstOpen < 0 ? undefined : firstOpen).map(({ text }) => text);
  const exec: Exec = { kind: "exec", argv, text: show(words), readOnly: false, spellings: [spellingOf(words)] };
  if (firstOpen >= 0) exec.rest = words.some((word) => word.open === "unseen") ? "unseen" : "later";
  return exec;
}

function show(words: Word[]): string {
  const isRepeat = (word: Word, index: number): boolean =>
    word.glob !== undefined && word.glob === words[index - 1]?.glob;
  const shown = words
    .filter((word, index) => !isRepeat(word, index) && !(word.known && word.open && !word.glob))
    .map(({ text, known, glob }) => {
      if (glob !== undefined || !known || /^[\w@%+=:,./^~-]+$/.test(text)) return glob ?? text;
      return `'${text.replaceAll("'", "'\\''")}'`;
    });
  return shown.join(" ");
}
