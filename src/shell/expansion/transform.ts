import { arrayLiteral, attributeLetters, quotedEntries } from "../state/declarations.ts";
import { ShellError } from "../state/flow.ts";
import type { ShellState } from "../state/shell.ts";
import { has } from "../state/variables.ts";
import { changeCase, untilNul, withCapital } from "../text/bytes.ts";
import { decodeEscapes } from "../text/escapes.ts";
import { quoteAlways } from "../text/quoting.ts";
import { expandPrompt } from "./prompt.ts";
import { mapValue, type Subject } from "./subject.ts";

const ON_EACH: Record<string, (text: string, utf8: boolean) => string> = {
  Q: quoteAlways,
  K: quoteAlways,
  k: quoteAlways,
  E: (text, utf8) => untilNul(decodeEscapes(text, "ansi", utf8).text),
  U: (text, utf8) => changeCase(text, "upper", utf8),
  L: (text, utf8) => changeCase(text, "lower", utf8),
  u: withCapital,
};

/** `${name@letter}`. */
export async function transform(
  shell: ShellState,
  subject: Subject,
  letter: string,
  source: string,
): Promise<Subject["value"]> {
  const { value, reference } = subject;
  const { utf8 } = shell;
  const variable = reference && shell.variables.find(reference.name);
  const array = typeof value === "object" && typeof variable?.value === "object" ? variable.value : undefined;

  if (letter === "a" && array?.size === 0) return [];
  if (letter === "a")
    return value?.length ? mapValue(value, () => attributeLetters(variable)) : attributeLetters(variable);
  if (letter === "A") return recreation(shell, subject);
  if (array && letter === "k") return array.keys().flatMap((key) => [String(key), array.get(key) ?? ""]);
  if (array && letter === "K")
    return quotedEntries(array, utf8).flat().join(" ") + (has(variable, "A") && array.size ? " " : "");
  if (value === undefined) return value;
  if (letter === "P") {
    const prompts: string[] = [];
    for (const text of [value].flat()) prompts.push(await expandPrompt(shell, text));
    return typeof value === "string" ? prompts[0] : prompts;
  }
  const change = letter.length === 1 ? ON_EACH[letter] : undefined;
  if (!change) throw new ShellError(`${source}: bad substitution`, "shell");
  return mapValue(value, (text) => change(text, utf8));
}

/** The command that would give the parameter its value and attributes. */
function recreation(shell: ShellState, { value, reference }: Subject): Subject["value"] {
  const quote = (text: string): string => quoteAlways(text, shell.utf8);
  const command = (...words: string[]): string[] => (shell.ifs.includes(" ") ? words : [words.join(" ")]);
  if (!reference) {
    const [first, ...others] = typeof value === "object" ? value.map(quote) : [];
    return first === undefined ? undefined : [...command("set", "--", first), ...others];
  }
  const variable = shell.variables.find(reference.name);
  const letters = attributeLetters(variable);
  if (typeof value === "object" && typeof variable?.value === "object") {
    return command("declare", `-${letters}`, `${reference.name}=${arrayLiteral(variable.value, shell.utf8)}`);
  }
  const [text] = [value].flat();
  const assignment = text === undefined ? reference.name : `${reference.name}=${quote(text)}`;
  return letters ? `declare -${letters} ${assignment}` : text === undefined ? undefined : assignment;
}
