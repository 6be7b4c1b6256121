import { doubleQuote, quoteKey } from "../text/quoting.ts";
import { AssociativeArray, type ShellArray } from "./arrays.ts";
import { has, type Variable } from "./variables.ts";

export function attributeLetters(variable: Variable | undefined): string {
  return [..."aAinrtxclu"].filter((letter) => has(variable, letter)).join("");
}

/** Each key and value of an array, quoted so that they can be read back. */
export function quotedEntries(array: ShellArray, utf8: boolean): [key: string, value: string][] {
  return array.keys().map((key) => [quoteKey(String(key), utf8), doubleQuote(array.get(key) ?? "", utf8)]);
}

export function arrayLiteral(array: ShellArray, utf8: boolean): string {
  const entries = quotedEntries(array, utf8).map(([key, value]) => `[${key}]=${value}`);
  return `(${entries.join(" ")}${array instanceof AssociativeArray && array.size > 0 ? " " : ""})`;
}

/** The command that would recreate a variable, as `declare -p` prints it. */
export function declaration(name: string, variable: Variable, utf8: boolean): string {
  const { value } = variable;
  const start = `declare -${attributeLetters(variable) || "-"} ${name}`;
  if (value === undefined) return start;
  return `${start}=${typeof value === "string" ? doubleQuote(value, utf8) : arrayLiteral(value, utf8)}`;
}
