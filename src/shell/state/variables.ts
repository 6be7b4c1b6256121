// This file stores variables: the stack of scopes, indexed and associative arrays, and how `declare -p` prints them.
import { doubleQuote, quoteKey } from "../text/quoting.ts";
import type { ShellState } from "./shell.ts";

export type VariableValue = string | ShellArray | undefined;

export interface Variable {
  /** The value is absent when the variable is declared but not set. */
  value: VariableValue;
  /** These are the letters of `declare` that apply, such as "rx". An array has "a" or "A". */
  attributes: string;
  /** A dynamic variable has its value worked out by the shell on each use. */
  dynamic?: { get(shell: ShellState): VariableValue; set?(shell: ShellState, value: string, key: string): void };
}

/** Subshells share variables with their parent until one of them writes. */
interface StoredVariable extends Variable {
  owner: VariableTable;
  generation: number;
}

/** A `temporary` scope holds the assignments that precede one command. */
export interface VariableScope {
  kind: "global" | "function" | "temporary";
  variables: Map<string, StoredVariable>;
  /** This says whether a temporary scope is that of `eval` or `source`, which nothing in it outlasts. */
  isSealed?: boolean;
}

/** This attribute marks a variable in a sealed scope that `local` has taken over. It is never shown. */
export const LOCAL_MARK = "L";

export type ArrayKey = number | string;

export type ShellArray = IndexedArray | AssociativeArray;

export function hasAttribute(variable: Variable | undefined, attribute: string): boolean {
  return variable?.attributes.includes(attribute) ?? false;
}

export function isArray(variable: Variable | undefined): boolean {
  return hasAttribute(variable, "a") || hasAttribute(variable, "A");
}

export function setAttributes(variable: Variable, added: string, removed = ""): void {
  const kept = [...new Set(variable.attributes + added)].filter((letter) => !removed.includes(letter));
  variable.attributes = kept.join("");
}

/** Returns what `$name` gives: the value, or element 0 of an array. */
export function toScalar(variable: Variable | undefined): string | undefined {
  return typeof variable?.value === "object" ? variable.value.get(0) : variable?.value;
}

/** This is the stack of scopes. Name references are not followed here. */
export class VariableTable {
  readonly global: VariableScope;
  readonly scopes: VariableScope[];
  /** This counts forks. A variable last written in an earlier generation may be seen by a subshell. */
  private generation = 0;
  private liveForks = 0;

  constructor(
    private readonly shell: ShellState,
    private readonly parent?: VariableTable,
  ) {
    this.scopes = parent?.scopes.map((scope) => ({ ...scope, variables: new Map(scope.variables) })) ?? [];
    this.scopes[0] ??= { kind: "global", variables: new Map() };
    this.global = this.scopes[0];
    if (parent) parent.generation++;
    for (let ancestor = parent; ancestor; ancestor = ancestor.parent) ancestor.liveForks++;
  }

  /** Tells the ancestors that this subshell no longer looks at their variables. */
  release(): void {
    for (let ancestor = this.parent; ancestor; ancestor = ancestor.parent) ancestor.liveForks--;
  }

  /** This is the scope of the running function. */
  get local(): VariableScope | undefined {
    return this.scopes.findLast(({ kind }) => kind === "function");
  }

  findScope(name: string): VariableScope | undefined {
    for (let depth = this.scopes.length - 1; depth >= 0; depth--) {
      if (this.scopes[depth]?.variables.has(name)) return this.scopes[depth];
    }
    return undefined;
  }

  find(name: string, scope = this.findScope(name)): Readonly<Variable> | undefined {
    const variable = scope?.variables.get(name);
    return variable?.dynamic ? { ...variable, value: variable.dynamic.get(this.shell) } : variable;
  }

  getText(name: string): string | undefined {
    return toScalar(this.find(name));
  }

  /** Returns the variable, created if need be, in a form that may be changed until the next `await`. */
  edit(name: string, scope = this.findScope(name) ?? this.global): Variable {
    const stored = scope.variables.get(name);
    if (stored?.owner === this && (this.liveForks === 0 || stored.generation === this.generation)) return stored;
    const value = typeof stored?.value === "object" ? stored.value.copy() : stored?.value;
    const { attributes = "", dynamic } = stored ?? {};
    const copy = { value, attributes, dynamic, owner: this, generation: this.generation };
    scope.variables.set(name, copy);
    return copy;
  }

  define(name: string, { value, attributes, dynamic }: Variable, scope = this.global): void {
    scope.variables.set(name, { value, attributes, dynamic, owner: this, generation: this.generation });
  }

  /** A function's own variable stays local when it is unset. Any other gives way to the one that it hid. */
  unset(name: string): void {
    const scope = this.findScope(name);
    const staysLocal = scope === this.local || this.shell.options.has("localvar_unset");
    const isLocal = scope?.kind === "function" ? staysLocal : hasAttribute(scope?.variables.get(name), LOCAL_MARK);
    if (isLocal) this.define(name, { value: undefined, attributes: "" }, scope);
    else scope?.variables.delete(name);
  }

  names(): string[] {
    return [...new Set(this.scopes.flatMap(({ variables }) => [...variables.keys()]))].sort();
  }

  exported(): Record<string, string> {
    const env: Record<string, string> = Object.create(null);
    for (const { variables } of this.scopes) {
      for (const [name, variable] of variables) {
        if (!variable.attributes.includes("x")) continue;
        const value = variable.dynamic ? variable.dynamic.get(this.shell) : variable.value;
        if (typeof value === "string") env[name] = value;
      }
    }
    return env;
  }

  /** Runs `action`, and then takes back what it did to any variable. */
  async withRollback<T>(action: () => Promise<T>): Promise<T> {
    const saved = this.scopes.map((scope) => ({ scope, variables: new Map(scope.variables) }));
    this.generation++;
    this.liveForks++;
    try {
      return await action();
    } finally {
      this.liveForks--;
      for (const { scope, variables } of saved) scope.variables = variables;
    }
  }

  async withScope<T>(scope: VariableScope, action: () => Promise<T>): Promise<T> {
    this.scopes.push(scope);
    try {
      return await action();
    } finally {
      this.scopes.pop();
    }
  }
}

/** This is a sparse array of strings. */
export class IndexedArray {
  private ordered = true;
  private highest: number | undefined;

  constructor(private elements = new Map<number, string>()) {}

  static of(values: readonly string[]): IndexedArray {
    return new IndexedArray(new Map(values.entries()));
  }

  get size(): number {
    return this.elements.size;
  }

  /** This is one past the highest index. */
  get end(): number {
    this.highest ??= this.keys().at(-1) ?? -1;
    return this.highest + 1;
  }

  get(key: ArrayKey): string | undefined {
    return this.elements.get(Number(key));
  }

  set(key: ArrayKey, value: string): void {
    const index = Number(key);
    if (index >= this.end) this.highest = index;
    else if (!this.elements.has(index)) this.ordered = false;
    this.elements.set(index, value);
  }

  delete(key: ArrayKey): void {
    const index = Number(key);
    this.elements.delete(index);
    if (index === this.highest) this.highest = this.elements.has(index - 1) ? index - 1 : undefined;
  }

  keys(): number[] {
    return [...this.inOrder().keys()];
  }

  values(): string[] {
    return [...this.inOrder().values()];
  }

  copy(): IndexedArray {
    return new IndexedArray(new Map(this.inOrder()));
  }

  private inOrder(): Map<number, string> {
    if (!this.ordered) this.elements = new Map([...this.elements].sort(([left], [right]) => left - right));
    this.ordered = true;
    return this.elements;
  }
}

export class AssociativeArray {
  constructor(private readonly elements = new Map<string, string>()) {}

  get size(): number {
    return this.elements.size;
  }

  get(key: ArrayKey): string | undefined {
    return this.elements.get(String(key));
  }

  set(key: ArrayKey, value: string): void {
    this.elements.set(String(key), value);
  }

  delete(key: ArrayKey): void {
    this.elements.delete(String(key));
  }

  keys(): string[] {
    return sortInHashOrder([...this.elements.keys()], 1024);
  }

  values(): string[] {
    return this.keys().map((key) => this.elements.get(key) ?? "");
  }

  copy(): AssociativeArray {
    return new AssociativeArray(new Map(this.elements));
  }
}

/**
 * Sorts keys as bash lists a table: by FNV-1 bucket, newest first. No one promises that order, but output depends on
 * it.
 */
export function sortInHashOrder(keys: string[], buckets: number): string[] {
  const bucketOf = (key: string): number => {
    let hash = 0x811c9dc5;
    for (let index = 0; index < key.length; index++) {
      hash = Math.imul(hash, 0x01000193) ^ ((key.charCodeAt(index) << 24) >> 24);
    }
    return hash & (buckets - 1);
  };
  const placed = keys.map((key) => ({ key, bucket: bucketOf(key) })).reverse();
  return placed.sort((left, right) => left.bucket - right.bucket).map(({ key }) => key);
}

export function formatAttributes(variable: Variable | undefined): string {
  return [..."aAinrtxclu"].filter((letter) => hasAttribute(variable, letter)).join("");
}

/** Returns each key and value of an array, quoted so that they can be read back. */
export function quoteEntries(array: ShellArray, utf8: boolean): [key: string, value: string][] {
  return array.keys().map((key) => [quoteKey(String(key), utf8), doubleQuote(array.get(key) ?? "", utf8)]);
}

export function formatArrayLiteral(array: ShellArray, utf8: boolean): string {
  const entries = quoteEntries(array, utf8).map(([key, value]) => `[${key}]=${value}`);
  return `(${entries.join(" ")}${array instanceof AssociativeArray && array.size > 0 ? " " : ""})`;
}

/** Formats the command that would recreate a variable, as `declare -p` prints it. */
export function formatDeclaration(name: string, variable: Variable, utf8: boolean): string {
  const { value } = variable;
  const start = `declare -${formatAttributes(variable) || "-"} ${name}`;
  if (value === undefined) return start;
  return `${start}=${typeof value === "string" ? doubleQuote(value, utf8) : formatArrayLiteral(value, utf8)}`;
}
