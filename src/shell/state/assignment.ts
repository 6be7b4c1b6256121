// This file reads and writes variables by bash's rules: it follows name references, evaluates subscripts and applies
// attributes.
import { evaluateArithmetic, evaluateIndex } from "../expansion/arithmetic.ts";
import { expandSubscript } from "../expansion/words.ts";
import { formatReference, isWholeArray, parseReference, type VariableRef } from "../syntax/words.ts";
import { capitalizeBytes, changeCase } from "../text/bytes.ts";
import { ArithmeticError, IdentifierError, ShellError } from "./flow.ts";
import type { ShellState } from "./shell.ts";
import {
  type ArrayKey,
  AssociativeArray,
  hasAttribute,
  IndexedArray,
  isArray,
  type ShellArray,
  setAttributes,
  toScalar,
  type Variable,
  type VariableScope,
} from "./variables.ts";

const MAX_REFERENCE_CHAIN = 8;

/** A slot is a variable or element, with name references followed and the subscript worked out. */
export interface VariableSlot {
  name: string;
  key?: ArrayKey;
  /** This scope holds the variable, or is to. Without one, it is the scope in which the name is visible. */
  scope?: VariableScope;
}

/** This is one element of `(...)`, expanded. */
export interface ArrayElement {
  subscript?: string;
  append?: boolean;
  value: string;
}

/** Returns where a chain of name references leads, or undefined if it goes round in a circle. */
export function followNameRefs(shell: ShellState, start: VariableRef): VariableRef | undefined {
  let reference = start;
  for (let step = 0; step <= MAX_REFERENCE_CHAIN; step++) {
    const variable = shell.variables.findScope(reference.name)?.variables.get(reference.name);
    const target = hasAttribute(variable, "n") ? parseReference(toScalar(variable) ?? "") : undefined;
    if (!target) return reference;
    if (target.subscript !== undefined && reference.subscript !== undefined) return undefined;
    reference = { name: target.name, subscript: target.subscript ?? reference.subscript };
  }
  return undefined;
}

/** Finds the variable that a name leads to, through any name references. */
export function findTargetVariable(shell: ShellState, name: string): Readonly<Variable> | undefined {
  return shell.variables.find(followNameRefs(shell, { name })?.name ?? name);
}

export async function resolveSlot(shell: ShellState, start: VariableRef, scope?: VariableScope): Promise<VariableSlot> {
  const reference =
    scope && !hasAttribute(shell.variables.find(start.name, scope), "n") ? start : followNameRefs(shell, start);
  if (!reference) throw new ShellError(`${start.name}: circular name reference`);
  const { name, subscript } = reference;
  const slot = { name, scope: name === start.name ? scope : undefined };
  if (subscript === undefined) return slot;
  const variable = shell.variables.find(name, slot.scope);
  if (hasAttribute(variable, "A")) return { ...slot, key: await expandSubscript(shell, subscript) };
  if (isWholeArray(subscript) || subscript === "")
    throw new ShellError(`${formatReference(reference)}: bad array subscript`);
  return { ...slot, key: resolveNegativeIndex(variable, await evaluateIndex(shell, subscript)) };
}

/** A negative index counts from the end. It stays negative if it falls before the start. */
function resolveNegativeIndex(variable: Variable | undefined, index: number): number {
  return index < 0 && variable?.value instanceof IndexedArray ? index + variable.value.end : index;
}

export function isBadKey(key: ArrayKey | undefined): boolean {
  return key === "" || (typeof key === "number" && key < 0);
}

export function readSlot(shell: ShellState, { name, key, scope }: VariableSlot): string | undefined {
  const variable = shell.variables.find(name, scope);
  if (key === undefined) return toScalar(variable);
  if (typeof variable?.value === "object") return variable.value.get(key);
  return key === 0 ? variable?.value : undefined;
}

export function assertWritable(shell: ShellState, name: string, scope?: VariableScope): void {
  const variable = (scope ?? shell.variables.findScope(name))?.variables.get(name);
  if (hasAttribute(variable, "r")) throw new ShellError(`${name}: readonly variable`);
}

export async function assignVariable(
  shell: ShellState,
  reference: VariableRef,
  value: string,
  append = false,
): Promise<void> {
  await writeSlot(shell, await resolveSlot(shell, reference), value, append);
}

/** Assigns to a name that a builtin was given. */
export async function assignNamed(shell: ShellState, text: string, value: string): Promise<void> {
  const reference = parseReference(text);
  if (!reference) throw new IdentifierError(text);
  await assignVariable(shell, reference, value);
}

export async function writeSlot(shell: ShellState, slot: VariableSlot, given: string, append = false): Promise<void> {
  const { name, key, scope } = slot;
  assertWritable(shell, name, scope);
  if (isBadKey(key)) throw new ShellError(`${name}[${key}]: bad array subscript`);
  if (typeof key === "number" && !Number.isSafeInteger(key))
    throw new ShellError(`${name}: an index of 2^53 or more is not supported by bmo's shell`);
  const { attributes = "" } = (scope ?? shell.variables.findScope(name))?.variables.get(name) ?? {};
  const previous = append ? (readSlot(shell, slot) ?? "") : "";
  const value = /[cilun]/.test(attributes)
    ? await applyAttributes(shell, attributes, previous, given)
    : previous + given;

  const variable = shell.variables.edit(name, scope);
  if (variable.dynamic) variable.dynamic.set?.(shell, value, String(key));
  else if (key !== undefined || isArray(variable)) ensureArray(variable).set(key ?? 0, value);
  else variable.value = value;
  if (shell.options.has("allexport") && !isArray(variable)) setAttributes(variable, "x");
  invalidateCaches(shell, name);
}

/** Computes the value that a variable with these attributes gets when `given` is added to `previous`. */
export async function applyAttributes(
  shell: ShellState,
  attributes: string,
  previous: string,
  given: string,
): Promise<string> {
  const joined = previous + given;
  if (attributes.includes("n")) {
    if (!parseReference(joined)) throw new IdentifierError(joined);
    return joined;
  }
  if (attributes.includes("c")) return capitalizeBytes(changeCase(joined, "lower", shell.utf8), shell.utf8);
  if (!/[ilu]/.test(attributes)) return joined;
  if (!attributes.includes("i")) return changeCase(joined, attributes.includes("u") ? "upper" : "lower", shell.utf8);
  try {
    return String(
      BigInt.asIntN(64, (await evaluateArithmetic(shell, previous)) + (await evaluateArithmetic(shell, given))),
    );
  } catch (error) {
    throw error instanceof ArithmeticError ? new ShellError(error.message, "input") : error;
  }
}

export function invalidateCaches(shell: ShellState, name: string): void {
  if (name === "PATH") shell.hashed.clear();
  if (name === "OPTIND") shell.optionOffset = 0;
}

/** Returns the variable's array. A scalar becomes element 0 of a new one. */
export function ensureArray(variable: Variable): ShellArray {
  if (typeof variable.value === "object") return variable.value;
  const array = hasAttribute(variable, "A") ? new AssociativeArray() : new IndexedArray();
  if (variable.value !== undefined) array.set(0, variable.value);
  if (!isArray(variable)) setAttributes(variable, "a", "n");
  variable.value = array;
  return array;
}

export async function writeArray(
  shell: ShellState,
  slot: VariableSlot,
  elements: ArrayElement[],
  append = false,
): Promise<void> {
  const { name, scope } = slot;
  if (slot.key !== undefined) throw new ShellError(`${name}[${slot.key}]: cannot assign list to array member`);
  assertWritable(shell, name, scope);
  const variable = shell.variables.edit(name, scope);
  const replaced = !append && variable.value instanceof AssociativeArray ? variable.value : undefined;
  if (!append) variable.value = undefined;
  const array = ensureArray(variable);
  if (array instanceof AssociativeArray) return writeAssociative(shell, slot, elements, replaced);

  let next = array.end;
  for (const { subscript, append, value } of elements) {
    const index = subscript === undefined ? next : await evaluateIndex(shell, subscript);
    const key = resolveNegativeIndex(shell.variables.find(name, scope), index);
    if (isBadKey(key)) {
      await shell.warn(`[${subscript}]=${value}: bad array subscript`);
      continue;
    }
    await writeSlot(shell, { name, key, scope }, value, append);
    next = key + 1;
  }
}

/** `[key]+=value` adds to what the key had in the array that is `replaced`, if there is one. */
async function writeAssociative(
  shell: ShellState,
  slot: VariableSlot,
  elements: ArrayElement[],
  replaced?: AssociativeArray,
): Promise<void> {
  for (const { subscript, append, value } of elements) {
    if (subscript && append && replaced)
      ensureArray(shell.variables.edit(slot.name, slot.scope)).set(subscript, replaced.get(subscript) ?? "");
    if (subscript) await writeSlot(shell, { ...slot, key: subscript }, value, append);
    else if (subscript === "") await shell.warn(`[]=${value}: bad array subscript`);
    else await shell.warn(`${slot.name}: ${value}: must use subscript when assigning associative array`);
  }
}

export async function assignList(shell: ShellState, name: string, values: string[]): Promise<void> {
  const elements = values.map((value) => ({ value }));
  const slot = await resolveSlot(shell, { name });
  if (hasAttribute(shell.variables.find(slot.name), "A")) throw new ShellError(`${name}: not an indexed array`);
  await writeArray(shell, slot, elements);
}
