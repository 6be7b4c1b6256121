import type { ShellArray } from "./arrays.ts";
import type { ShellState } from "./shell.ts";

export type Value = string | ShellArray | undefined;

export interface Variable {
  /** Absent when the variable is declared but not set. */
  value: Value;
  /** The letters of `declare` that apply, such as "rx". An array has "a" or "A". */
  attributes: string;
  /** For a variable whose value the shell works out on each use. */
  dynamic?: { get(shell: ShellState): Value; set?(shell: ShellState, value: string, key: string): void };
}

/** Subshells share variables with their parent until one of them writes. */
interface Stored extends Variable {
  owner: Variables;
  generation: number;
}

/** A `temporary` scope holds the assignments that precede one command. */
export interface Scope {
  kind: "global" | "function" | "temporary";
  variables: Map<string, Stored>;
  /** Whether a temporary scope is that of `eval` or `source`, which nothing in it outlasts. */
  isSealed?: boolean;
}

/** The attribute of a variable in a sealed scope that `local` has taken over. It is never shown. */
export const LOCAL_MARK = "L";

export function has(variable: Variable | undefined, attribute: string): boolean {
  return variable?.attributes.includes(attribute) ?? false;
}

export function isArray(variable: Variable | undefined): boolean {
  return has(variable, "a") || has(variable, "A");
}

export function setAttributes(variable: Variable, added: string, removed = ""): void {
  const kept = [...new Set(variable.attributes + added)].filter((letter) => !removed.includes(letter));
  variable.attributes = kept.join("");
}

/** What `$name` gives: the value, or element 0 of an array. */
export function scalarOf(variable: Variable | undefined): string | undefined {
  return typeof variable?.value === "object" ? variable.value.get(0) : variable?.value;
}

/** The stack of scopes. Name references are not followed here. */
export class Variables {
  readonly global: Scope;
  readonly scopes: Scope[];
  /** Counts forks. A variable last written in an earlier generation may be seen by a subshell. */
  private generation = 0;
  private livingForks = 0;

  constructor(
    private readonly shell: ShellState,
    private readonly parent?: Variables,
  ) {
    this.scopes = parent?.scopes.map((scope) => ({ ...scope, variables: new Map(scope.variables) })) ?? [];
    this.scopes[0] ??= { kind: "global", variables: new Map() };
    this.global = this.scopes[0];
    if (parent) parent.generation++;
    for (let ancestor = parent; ancestor; ancestor = ancestor.parent) ancestor.livingForks++;
  }

  /** Tells the ancestors that this subshell no longer looks at their variables. */
  release(): void {
    for (let ancestor = this.parent; ancestor; ancestor = ancestor.parent) ancestor.livingForks--;
  }

  /** The scope of the running function. */
  get local(): Scope | undefined {
    return this.scopes.findLast(({ kind }) => kind === "function");
  }

  scopeOf(name: string): Scope | undefined {
    for (let depth = this.scopes.length - 1; depth >= 0; depth--) {
      if (this.scopes[depth]?.variables.has(name)) return this.scopes[depth];
    }
    return undefined;
  }

  find(name: string, scope = this.scopeOf(name)): Readonly<Variable> | undefined {
    const variable = scope?.variables.get(name);
    return variable?.dynamic ? { ...variable, value: variable.dynamic.get(this.shell) } : variable;
  }

  text(name: string): string | undefined {
    return scalarOf(this.find(name));
  }

  /** The variable, created if need be, in a form that may be changed until the next `await`. */
  edit(name: string, scope = this.scopeOf(name) ?? this.global): Variable {
    const stored = scope.variables.get(name);
    if (stored?.owner === this && (this.livingForks === 0 || stored.generation === this.generation)) return stored;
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
    const scope = this.scopeOf(name);
    const staysLocal = scope === this.local || this.shell.options.has("localvar_unset");
    const isLocal = scope?.kind === "function" ? staysLocal : has(scope?.variables.get(name), LOCAL_MARK);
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
  async tentatively<T>(action: () => Promise<T>): Promise<T> {
    const saved = this.scopes.map((scope) => ({ scope, variables: new Map(scope.variables) }));
    this.generation++;
    this.livingForks++;
    try {
      return await action();
    } finally {
      this.livingForks--;
      for (const { scope, variables } of saved) scope.variables = variables;
    }
  }

  async within<T>(scope: Scope, action: () => Promise<T>): Promise<T> {
    this.scopes.push(scope);
    try {
      return await action();
    } finally {
      this.scopes.pop();
    }
  }
}
