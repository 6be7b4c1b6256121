// Matches a command against the entries of `allowed_commands` and `denied_commands`.
import { type ExecEffect, type PartialArgv, SOME_FILES } from "../core/effect.ts";

/** The answer is `maybe` if it depends on words that are never seen. */
export type DenialMatch = "yes" | "maybe" | "no";

const SHORT_FORMS: Record<string, string> = { "--force": "-f", "--recursive": "-r", "-R": "-r" };
const MAX_BUNDLE = 3;

/** Gives the words of an entry in `allowed_commands` or `denied_commands`. A final `*` says nothing more. */
export function splitRule(entry: string): string[] {
  const words = entry.replace(/[\s:]\*\s*$/, "").match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? [];
  const unquoted = words.map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));
  return words.length === 1 && words[0] !== unquoted[0] ? splitRule(unquoted.join("")) : unquoted;
}

/** Gives a program's name without its folder, letter case or Windows extension. */
export function getProgramName(word: string): string {
  return word
    .replace(/^.*[\\/]/s, "")
    .toLowerCase()
    .replace(/\.(exe|cmd|bat|com)$/, "");
}

/** Gives the words that an allowance must begin with: `PATH=bin npm test` is not `npm test`. */
export function getCommandWords(exec: ExecEffect): string[] {
  return [...(exec.altered ?? []).filter((setting) => setting.includes("=")), ...exec.argv];
}

/** Says whether the command is the denied one, wherever its options stand and however they are bundled. */
export function matchDenied(exec: ExecEffect, entry: string): DenialMatch {
  const denied = splitRule(entry);
  const spellings = exec.spellings ?? [exec.rest === "unseen" ? [...exec.argv, null] : exec.argv];
  const matches = spellings.map((spelling) => matchSpelling(spelling, denied));
  return (["yes", "maybe"] as const).find((match) => matches.includes(match)) ?? "no";
}

function matchSpelling([program, ...args]: PartialArgv, [name, ...wanted]: string[]): DenialMatch {
  if (name === undefined || program === undefined) return "no";
  if (program === null || program === SOME_FILES) return "maybe";
  if (getProgramName(program) !== getProgramName(name)) return "no";
  const operands = matchOperands(
    args,
    wanted.filter((word) => !isOption(word)),
    getProgramName(program) === "npm",
  );
  if (operands === "no") return "no";
  const given = new Set(args.flatMap((word) => (word !== null && isOption(word) ? listForms(word) : [])));
  if (wanted.filter(isOption).every((option) => hasOption(given, option))) return operands;
  return args.includes(null) ? "maybe" : "no";
}

function isOption(word: string): boolean {
  return /^(-.|\+[a-z])/.test(word);
}

/**
 * The first operands must be the wanted ones. A word after an option may be that option's value, so it may be passed.
 */
function matchOperands(args: PartialArgv, wanted: string[], isNpm: boolean): DenialMatch {
  let found = 0;
  let afterOption = false;
  for (const word of args) {
    if (found === wanted.length) break;
    if (word === null || word === SOME_FILES) return "maybe";
    if (word === wanted[found] || (isNpm && found === 0 && isNpmCommand(word, wanted[0] ?? ""))) found++;
    else if (!isOption(word) && !afterOption) return "no";
    afterOption = isOption(word) && !word.includes("=");
  }
  return found === wanted.length ? "yes" : "no";
}

function listLetters(option: string): string[] {
  const letters = /^-[a-z]+$/i.test(option) ? [...option.slice(1)].map((letter) => `-${letter}`) : [option];
  return letters.map((letter) => SHORT_FORMS[letter] ?? letter);
}

function listForms(option: string): string[] {
  return [option, option.replace(/=.*/s, ""), ...listLetters(option)];
}

function hasOption(given: Set<string>, option: string): boolean {
  if (given.has(option)) return true;
  const isLong = option.startsWith("--");
  if (isLong && [...given].some((form) => form.length > "--x".length && option.startsWith(form))) return true;
  return (isLong || option.length <= MAX_BUNDLE + 1) && listLetters(option).every((letter) => given.has(letter));
}

/** This lists each of npm's commands that has other names, or whose name begins another's. */
const COMMANDS =
  `install add i in isntall, uninstall unlink remove rm r un, update up upgrade udpate, run-script run rum urn,
  ci clean-install ic install-clean isntall-clean, install-test it, install-ci-test cit sit clean-install-test, test t tst,
  exec x, init create innit, link ln, ls list la ll, config c, view v info show, search s se find, owner author,
  adduser add-user, dist-tag dist-tags, dedupe ddp, rebuild rb, version verison, explain why, org ogr, star, help`
    .split(",")
    .map((names) => names.trim().split(/\s+/));

const listPlaceNames = (name: string): string[] | undefined => COMMANDS.find((names) => names.includes(name));

/** npm takes an alias, any start of a name, and `distTag` for `dist-tag`. */
function isNpmCommand(word: string, wanted: string): boolean {
  const given = word.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
  const names = listPlaceNames(wanted) ?? [wanted];
  return listPlaceNames(given) ? names.includes(given) : given !== "" && names.some((name) => name.startsWith(given));
}
