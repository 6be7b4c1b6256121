import { traceAssignment } from "../execution/trace.ts";
import { expandArrayLiteral } from "../expansion/array-literal.ts";
import {
  type ArrayElement,
  afterChange,
  arrayIn,
  assertWritable,
  follow,
  locate,
  store,
  storeArray,
} from "../state/assignment.ts";
import { ShellError } from "../state/flow.ts";
import type { ShellState } from "../state/shell.ts";
import { has, isArray, LOCAL_MARK, type Scope, scalarOf, setAttributes } from "../state/variables.ts";
import { leadingReference, parseReference, type Reference } from "../syntax/names.ts";
import { parseArray } from "../syntax/words.ts";
import { type Builtin, forEachOperand, usageError } from "./builtin.ts";
import { declareFunctions, listDeclarations } from "./listing.ts";

export type Declarer = "declare" | "typeset" | "local" | "export" | "readonly";

/** What one call of `declare` or its kin asks for. */
export interface Request {
  builtin: Declarer;
  /** The letters that were given after `-`, and after `+`. */
  on: string;
  off: string;
}

interface Operand {
  reference: Reference;
  append: boolean;
  value: string | undefined;
  elements: ArrayElement[] | undefined;
}

/** `export` and `readonly` mark the variable that is visible, and never make a local one. */
function isMarking(builtin: Declarer): boolean {
  return builtin === "export" || builtin === "readonly";
}

export function declaring(builtin: Declarer): Builtin {
  return (shell, args, arrays) => {
    if (builtin === "local" && !shell.variables.local) throw new ShellError("can only be used in a function");
    const { request, operands } = parseRequest(builtin, args);
    if (/[fF]/.test(request.on)) return declareFunctions(shell, request, operands);
    if (operands.length === 0 || (request.on.includes("p") && !isMarking(builtin)))
      return listDeclarations(shell, request, operands);
    return forEachOperand(shell, builtin, operands, async (text) => {
      if (text === "-" && builtin === "local") return keepOptionsLocal(shell);
      const operand = parseOperand(builtin, text, arrays.get(text));
      const { value, elements } = operand;
      if (isMarking(builtin) && value !== undefined && !elements)
        await traceAssignment(shell, text.slice(0, text.length - value.length), value);
      return declareVariable(shell, request, operand);
    });
  };
}

function parseRequest(builtin: Declarer, args: string[]): { request: Request; operands: string[] } {
  const request = { builtin, on: "", off: "" };
  const operands = [...args];
  while ((isMarking(builtin) ? /^-./ : /^[-+]./).test(operands[0] ?? "")) {
    const word = operands.shift() ?? "";
    if (word === "--") break;
    const unknown = (isMarking(builtin) ? /[^aAfnp]/ : /[^aAcfFgiIlnprtux]/).exec(word.slice(1));
    if (unknown) throw usageError(`${word[0]}${unknown[0]}: invalid option`);
    request[word.startsWith("-") ? "on" : "off"] += word.slice(1);
  }
  if (isMarking(builtin)) {
    const removes = request.on.includes("n");
    request.on = request.on.replaceAll("n", "");
    if (builtin === "export") request[removes ? "off" : "on"] += "x";
    else if (!removes) request.on += "r";
  }
  return { request, operands };
}

function parseOperand(builtin: Declarer, text: string, elements: ArrayElement[] | undefined): Operand {
  const { reference, rest = "" } = leadingReference(text) ?? {};
  const [whole, plus, value] = /^(?:(\+?)=(.*))?$/s.exec(rest) ?? [];
  if (!reference || whole === undefined || (isMarking(builtin) && reference.subscript !== undefined)) {
    throw new ShellError(`\`${text}': not a valid identifier`);
  }
  return { reference, append: plus === "+", value, elements };
}

/** `local -`: the options of `set` are put back when the function returns. */
function keepOptionsLocal(shell: ShellState): void {
  const frame = shell.frames.findLast(({ name }) => name !== "source");
  if (frame) frame.savedOptions ??= new Set(shell.options);
}

async function declareVariable(shell: ShellState, request: Request, operand: Operand): Promise<void> {
  const { variables } = shell;
  const { on, off } = request;
  const own = scopeFor(shell, request, operand.reference.name);
  if (on.includes("n")) return declareReference(shell, request, operand, own);

  const followsReference =
    has(variables.find(operand.reference.name, own), "n") && (!off.includes("n") || operand.value !== undefined);
  const reference = (followsReference && follow(shell, operand.reference)) || operand.reference;
  const { name } = reference;
  const scope = name === operand.reference.name ? own : (variables.scopeOf(name) ?? variables.global);
  if (request.builtin === "export" && off && operand.value === undefined && !variables.find(name, scope)) return;
  if (operand.value !== undefined || off.includes("r")) assertWritable(shell, name, scope);

  const wantsArray = reference.subscript !== undefined || operand.elements !== undefined;
  const shapes = isMarking(request.builtin) && operand.value === undefined ? on.replace(/[aA]/g, "") : on;
  shape(shell, name, scope, { ...request, on: shapes }, wantsArray);
  await assignOperand(shell, { ...operand, reference }, scope, !isMarking(request.builtin) || /[aA]/.test(on));
  if (on.includes("r")) setAttributes(variables.edit(name, scope), "r");
  if (off.includes("n")) setAttributes(variables.edit(operand.reference.name, own), "", "n");
}

/** The scope in which the name is declared. A new local variable is created in it here. */
function scopeFor(shell: ShellState, { builtin, on }: Request, name: string): Scope {
  const { variables } = shell;
  if (on.includes("g")) return variables.global;
  const holder = variables.scopeOf(name);
  const outer = variables.find(name);
  const local = isMarking(builtin) ? undefined : variables.local;
  const isTemporary = outer && holder?.kind === "temporary";
  if (!local) {
    if (!isTemporary || holder.isSealed || !/[rx]/.test(on)) return holder ?? variables.global;
    // `name=value export name` makes the assignment last, and so does an `export` in a function called that way.
    holder.variables.delete(name);
    const lasting = variables.scopeOf(name) ?? variables.global;
    variables.define(name, outer, lasting);
    return lasting;
  }
  if (isTemporary && holder.isSealed && variables.scopes.indexOf(holder) > variables.scopes.indexOf(local)) {
    setAttributes(variables.edit(name, holder), LOCAL_MARK);
    return holder;
  }
  if (local.variables.has(name)) return local;
  if (holder === variables.global) assertWritable(shell, name);
  const inherits = on.includes("I") || shell.options.has("localvar_inherit") || holder?.kind === "temporary";
  const value = typeof outer?.value === "object" ? outer.value.copy() : outer?.value;
  const attributes = outer?.attributes.replace(inherits ? /[nr]/g : /[^x]/g, "") ?? "";
  // An assignment before the call and the function's own variable are one and the same.
  if (holder?.kind === "temporary" && holder === variables.scopes[variables.scopes.indexOf(local) - 1])
    holder.variables.delete(name);
  variables.define(name, { value: inherits ? value : undefined, attributes }, local);
  afterChange(shell, name);
  return local;
}

/** Applies every attribute but `r`, which must wait for the value. */
function shape(
  shell: ShellState,
  name: string,
  scope: Scope,
  { builtin, on, off }: Request,
  wantsArray: boolean,
): void {
  const variable = shell.variables.edit(name, scope);
  if ([..."aA"].some((letter) => off.includes(letter) && has(variable, letter))) {
    throw new ShellError(`${name}: cannot destroy array variables in this way`);
  }
  if (on.includes("A") && has(variable, "a"))
    throw new ShellError(`${name}: cannot convert indexed to associative array`);
  if (on.includes("a") && has(variable, "A"))
    throw new ShellError(`${name}: cannot convert associative to indexed array`);
  const kind = on.includes("A") ? "A" : on.includes("a") || (wantsArray && !isArray(variable)) ? "a" : "";
  const otherCase = [..."clu"].map((letter) => (on.includes(letter) ? "clu".replace(letter, "") : "")).join("");
  setAttributes(variable, kind + on.replace(/[^ciltux]/g, ""), off.replace(/[^ciltux]/g, "") + otherCase);
  // Unlike a global scalar, a local one does not become element 0.
  if (
    kind &&
    scope === shell.variables.local &&
    typeof variable.value === "string" &&
    !on.includes("I") &&
    !shell.options.has("localvar_inherit") &&
    !isMarking(builtin)
  ) {
    variable.value = undefined;
    arrayIn(variable);
  }
  if (kind && variable.value !== undefined) arrayIn(variable);
}

async function assignOperand(shell: ShellState, operand: Operand, scope: Scope, readsLists: boolean): Promise<void> {
  const { reference, value, append } = operand;
  if (value === undefined) return;
  const place = await locate(shell, reference, scope);
  const variable = shell.variables.find(place.name, place.scope);
  let { elements } = operand;
  if (!elements && readsLists && isArray(variable) && place.key === undefined && /^\(.*\)$/s.test(value)) {
    const words = parseArray(value);
    if (!words) throw new ShellError(`${value}: syntax error in array assignment`);
    elements = await expandArrayLiteral(shell, words, has(variable, "A"));
  }
  await (elements ? storeArray(shell, place, elements, append) : store(shell, place, value, append));
}

/** `declare -n`. */
function declareReference(
  shell: ShellState,
  { on }: Request,
  { reference, value, append }: Operand,
  scope: Scope,
): void {
  const { name } = reference;
  const existing = shell.variables.find(name, scope);
  if (reference.subscript !== undefined || isArray(existing))
    throw new ShellError(`${name}: reference variable cannot be an array`);
  assertWritable(shell, name, scope);
  const target = value === undefined ? scalarOf(existing) : (append ? (scalarOf(existing) ?? "") : "") + value;
  if (target !== undefined && !parseReference(target))
    throw new ShellError(`\`${target}': invalid variable name for name reference`);
  if (target === name) {
    if (scope.kind !== "function") throw new ShellError(`${name}: nameref variable self references not allowed`);
    // A function was handed the name that it uses itself, and means the caller's variable.
    scope.variables.delete(name);
    return;
  }
  const variable = shell.variables.edit(name, scope);
  variable.value = target;
  setAttributes(variable, on.replace(/[^nrtx]/g, ""), "ilu");
}
