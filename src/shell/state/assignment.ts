import { evaluate, evaluateIndex } from "../arithmetic/evaluate.ts";
import { expandSubscript } from "../expansion/words.ts";
import { isWholeArray, parseReference, type Reference, showReference } from "../syntax/names.ts";
import { changeCase, withCapital } from "../text/bytes.ts";
import { AssociativeArray, IndexedArray, type Key, type ShellArray } from "./arrays.ts";
import { ArithmeticError, ShellError } from "./flow.ts";
import type { ShellState } from "./shell.ts";
import { has, isArray, type Scope, scalarOf, setAttributes, type Variable } from "./variables.ts";

const MAX_REFERENCE_CHAIN = 8;

/** A variable or element, with name references followed and the subscript worked out. */
export interface Place {
  name: string;
  key?: Key;
  /** Where to find or create it, if not where the name is visible. */
  scope?: Scope;
}

/** One element of `(...)`, expanded. */
export interface ArrayElement {
  subscript?: string;
  append?: boolean;
  value: string;
}

/** Where a chain of name references leads. Absent if it goes round in a circle. */
export function follow(shell: ShellState, start: Reference): Reference | undefined {
  let reference = start;
  for (let step = 0; step <= MAX_REFERENCE_CHAIN; step++) {
    const variable = shell.variables.scopeOf(reference.name)?.variables.get(reference.name);
    const target = has(variable, "n") ? parseReference(scalarOf(variable) ?? "") : undefined;
    if (!target) return reference;
    if (target.subscript !== undefined && reference.subscript !== undefined) return undefined;
    reference = { name: target.name, subscript: target.subscript ?? reference.subscript };
  }
  return undefined;
}

export async function locate(shell: ShellState, start: Reference, scope?: Scope): Promise<Place> {
  const reference = scope && !has(shell.variables.find(start.name, scope), "n") ? start : follow(shell, start);
  if (!reference) throw new ShellError(`${start.name}: circular name reference`);
  const { name, subscript } = reference;
  const place = { name, scope: name === start.name ? scope : undefined };
  if (subscript === undefined) return place;
  const variable = shell.variables.find(name, place.scope);
  if (has(variable, "A")) return { ...place, key: await expandSubscript(shell, subscript) };
  if (isWholeArray(subscript) || subscript === "")
    throw new ShellError(`${showReference(reference)}: bad array subscript`);
  return { ...place, key: fromEnd(variable, await evaluateIndex(shell, subscript)) };
}

/** A negative index counts from the end. It stays negative if it falls before the start. */
function fromEnd(variable: Variable | undefined, index: number): number {
  return index < 0 && variable?.value instanceof IndexedArray ? index + variable.value.end : index;
}

export function isBadKey(key: Key | undefined): boolean {
  return key === "" || (typeof key === "number" && key < 0);
}

export function valueAt(shell: ShellState, { name, key, scope }: Place): string | undefined {
  const variable = shell.variables.find(name, scope);
  if (key === undefined) return scalarOf(variable);
  if (typeof variable?.value === "object") return variable.value.get(key);
  return key === 0 ? variable?.value : undefined;
}

export function assertWritable(shell: ShellState, name: string, scope?: Scope): void {
  const variable = (scope ?? shell.variables.scopeOf(name))?.variables.get(name);
  if (has(variable, "r")) throw new ShellError(`${name}: readonly variable`);
}

export async function assign(shell: ShellState, reference: Reference, value: string, append = false): Promise<void> {
  await store(shell, await locate(shell, reference), value, append);
}

/** Assigns to a name that a builtin was given. */
export async function assignNamed(shell: ShellState, text: string, value: string): Promise<void> {
  const reference = parseReference(text);
  if (!reference) throw new ShellError(`\`${text}': not a valid identifier`);
  await assign(shell, reference, value);
}

export async function store(shell: ShellState, place: Place, given: string, append = false): Promise<void> {
  const { name, key, scope } = place;
  assertWritable(shell, name, scope);
  if (isBadKey(key)) throw new ShellError(`${name}[${key}]: bad array subscript`);
  if (typeof key === "number" && !Number.isSafeInteger(key))
    throw new ShellError(`${name}: an index of 2^53 or more is not supported by bmo's shell`);
  const { attributes = "" } = (scope ?? shell.variables.scopeOf(name))?.variables.get(name) ?? {};
  const previous = append ? (valueAt(shell, place) ?? "") : "";
  const value = /[cilun]/.test(attributes) ? await convert(shell, attributes, previous, given) : previous + given;

  const variable = shell.variables.edit(name, scope);
  if (variable.dynamic) variable.dynamic.set?.(shell, value, String(key));
  else if (key !== undefined || isArray(variable)) arrayIn(variable).set(key ?? 0, value);
  else variable.value = value;
  if (shell.options.has("allexport") && !isArray(variable)) setAttributes(variable, "x");
  afterChange(shell, name);
}

/** The value that a variable with these attributes gets when `given` is added to `previous`. */
export async function convert(shell: ShellState, attributes: string, previous: string, given: string): Promise<string> {
  const joined = previous + given;
  if (attributes.includes("n")) {
    if (!parseReference(joined)) throw new ShellError(`\`${joined}': not a valid identifier`);
    return joined;
  }
  if (attributes.includes("c")) return withCapital(changeCase(joined, "lower", shell.utf8), shell.utf8);
  if (!/[ilu]/.test(attributes)) return joined;
  if (!attributes.includes("i")) return changeCase(joined, attributes.includes("u") ? "upper" : "lower", shell.utf8);
  try {
    return String(BigInt.asIntN(64, (await evaluate(shell, previous)) + (await evaluate(shell, given))));
  } catch (error) {
    throw error instanceof ArithmeticError ? new ShellError(error.message, "input") : error;
  }
}

export function afterChange(shell: ShellState, name: string): void {
  if (name === "PATH") shell.hashed.clear();
  if (name === "OPTIND") shell.optionOffset = 0;
}

/** The variable's array. A scalar becomes element 0 of a new one. */
export function arrayIn(variable: Variable): ShellArray {
  if (typeof variable.value === "object") return variable.value;
  const array = has(variable, "A") ? new AssociativeArray() : new IndexedArray();
  if (variable.value !== undefined) array.set(0, variable.value);
  if (!isArray(variable)) setAttributes(variable, "a", "n");
  variable.value = array;
  return array;
}

export async function storeArray(
  shell: ShellState,
  place: Place,
  elements: ArrayElement[],
  append = false,
): Promise<void> {
  const { name, scope } = place;
  if (place.key !== undefined) throw new ShellError(`${name}[${place.key}]: cannot assign list to array member`);
  assertWritable(shell, name, scope);
  const variable = shell.variables.edit(name, scope);
  const replaced = !append && variable.value instanceof AssociativeArray ? variable.value : undefined;
  if (!append) variable.value = undefined;
  const array = arrayIn(variable);
  if (array instanceof AssociativeArray) return storeAssociative(shell, place, elements, replaced);

  let next = array.end;
  for (const { subscript, append, value } of elements) {
    const index = subscript === undefined ? next : await evaluateIndex(shell, subscript);
    const key = fromEnd(shell.variables.find(name, scope), index);
    if (isBadKey(key)) {
      await shell.warn(`[${subscript}]=${value}: bad array subscript`);
      continue;
    }
    await store(shell, { name, key, scope }, value, append);
    next = key + 1;
  }
}

/** `[key]+=value` adds to what the key had in the array that is `replaced`, if there is one. */
async function storeAssociative(
  shell: ShellState,
  place: Place,
  elements: ArrayElement[],
  replaced?: AssociativeArray,
): Promise<void> {
  for (const { subscript, append, value } of elements) {
    if (subscript && append && replaced)
      arrayIn(shell.variables.edit(place.name, place.scope)).set(subscript, replaced.get(subscript) ?? "");
    if (subscript) await store(shell, { ...place, key: subscript }, value, append);
    else if (subscript === "") await shell.warn(`[]=${value}: bad array subscript`);
    else await shell.warn(`${place.name}: ${value}: must use subscript when assigning associative array`);
  }
}

export async function assignList(shell: ShellState, name: string, values: string[]): Promise<void> {
  const elements = values.map((value) => ({ value }));
  const place = await locate(shell, { name });
  if (has(shell.variables.find(place.name), "A")) throw new ShellError(`${name}: not an indexed array`);
  await storeArray(shell, place, elements);
}
