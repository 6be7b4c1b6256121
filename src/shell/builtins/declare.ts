// These builtins declare, list and remove variables and functions: declare, typeset, local, export, readonly and unset.
import { traceAssignment } from "../execution/simple.ts";
import { expandArrayLiteral } from "../expansion/words.ts";
import {
  type ArrayElement,
  assertWritable,
  ensureArray,
  followNameRefs,
  invalidateCaches,
  isBadKey,
  resolveSlot,
  writeArray,
  writeSlot,
} from "../state/assignment.ts";
import { IdentifierError, ShellError } from "../state/flow.ts";
import type { ShellFunction, ShellState } from "../state/shell.ts";
import {
  AssociativeArray,
  formatArrayLiteral,
  formatDeclaration,
  hasAttribute,
  IndexedArray,
  isArray,
  LOCAL_MARK,
  setAttributes,
  toScalar,
  type VariableScope,
} from "../state/variables.ts";
import { printFunction } from "../syntax/print.ts";
import { getLineNumber } from "../syntax/reader.ts";
import {
  isName,
  isWholeArray,
  parseArray,
  parseLeadingReference,
  parseReference,
  type VariableRef,
} from "../syntax/words.ts";
import { quoteIfNeeded } from "../text/quoting.ts";
import { type Builtin, createUsageError, forEachOperand, parseBuiltinFlags, printAndSucceed } from "./index.ts";

type DeclareCommand = "declare" | "typeset" | "local" | "export" | "readonly";

/** A request is what one call of `declare` or its kin asks for. */
interface DeclareRequest {
  builtin: DeclareCommand;
  /** `on` holds the letters that were given after `-`, and `off` those after `+`. */
  on: string;
  off: string;
}

interface DeclareOperand {
  reference: VariableRef;
  append: boolean;
  value: string | undefined;
  elements: ArrayElement[] | undefined;
}

export function createDeclareBuiltin(builtin: DeclareCommand): Builtin {
  return (shell, args, arrays) => {
    if (builtin === "local" && !shell.variables.local) throw new ShellError("can only be used in a function");
    const { request, operands } = parseRequest(builtin, args);
    if (/[fF]/.test(request.on)) return declareFunctions(shell, request, operands);
    if (operands.length === 0 || (request.on.includes("p") && !isExportOrReadonly(builtin)))
      return listDeclarations(shell, request, operands);
    return forEachOperand(shell, builtin, operands, async (text) => {
      if (text === "-" && builtin === "local") return keepOptionsLocal(shell);
      const operand = parseOperand(builtin, text, arrays.get(text));
      const { value, elements } = operand;
      if (isExportOrReadonly(builtin) && value !== undefined && !elements)
        await traceAssignment(shell, text.slice(0, text.length - value.length), value);
      return declareVariable(shell, request, operand);
    });
  };
}

/** `export` and `readonly` mark the variable that is visible, and never make a local one. */
function isExportOrReadonly(builtin: DeclareCommand): boolean {
  return builtin === "export" || builtin === "readonly";
}

function parseRequest(builtin: DeclareCommand, args: string[]): { request: DeclareRequest; operands: string[] } {
  const request = { builtin, on: "", off: "" };
  const operands = [...args];
  while ((isExportOrReadonly(builtin) ? /^-./ : /^[-+]./).test(operands[0] ?? "")) {
    const word = operands.shift() ?? "";
    if (word === "--") break;
    const unknown = (isExportOrReadonly(builtin) ? /[^aAfnp]/ : /[^aAcfFgiIlnprtux]/).exec(word.slice(1));
    if (unknown) throw createUsageError(`${word[0]}${unknown[0]}: invalid option`);
    request[word.startsWith("-") ? "on" : "off"] += word.slice(1);
  }
  if (isExportOrReadonly(builtin)) {
    const removes = request.on.includes("n");
    request.on = request.on.replaceAll("n", "");
    if (builtin === "export") request[removes ? "off" : "on"] += "x";
    else if (!removes) request.on += "r";
  }
  return { request, operands };
}

function parseOperand(builtin: DeclareCommand, text: string, elements: ArrayElement[] | undefined): DeclareOperand {
  const { reference, rest = "" } = parseLeadingReference(text) ?? {};
  const [whole, plus, value] = /^(?:(\+?)=(.*))?$/s.exec(rest) ?? [];
  if (!reference || whole === undefined || (isExportOrReadonly(builtin) && reference.subscript !== undefined)) {
    throw new IdentifierError(text);
  }
  return { reference, append: plus === "+", value, elements };
}

/** Handles `local -`, after which the options of `set` are put back when the function returns. */
function keepOptionsLocal(shell: ShellState): void {
  const frame = shell.frames.findLast(({ name }) => name !== "source");
  if (frame) frame.savedOptions ??= new Set(shell.options);
}

async function declareVariable(shell: ShellState, request: DeclareRequest, operand: DeclareOperand): Promise<void> {
  const { variables } = shell;
  const { on, off } = request;
  const own = chooseScope(shell, request, operand.reference.name);
  if (on.includes("n")) return declareReference(shell, request, operand, own);

  const followsReference =
    hasAttribute(variables.find(operand.reference.name, own), "n") &&
    (!off.includes("n") || operand.value !== undefined);
  const reference = (followsReference && followNameRefs(shell, operand.reference)) || operand.reference;
  const { name } = reference;
  const scope = name === operand.reference.name ? own : (variables.findScope(name) ?? variables.global);
  if (request.builtin === "export" && off && operand.value === undefined && !variables.find(name, scope)) return;
  if (operand.value !== undefined || off.includes("r")) assertWritable(shell, name, scope);

  const wantsArray = reference.subscript !== undefined || operand.elements !== undefined;
  const shapes = isExportOrReadonly(request.builtin) && operand.value === undefined ? on.replace(/[aA]/g, "") : on;
  applyDeclaredAttributes(shell, name, scope, { ...request, on: shapes }, wantsArray);
  await assignOperand(shell, { ...operand, reference }, scope, !isExportOrReadonly(request.builtin) || /[aA]/.test(on));
  if (on.includes("r")) setAttributes(variables.edit(name, scope), "r");
  if (off.includes("n")) setAttributes(variables.edit(operand.reference.name, own), "", "n");
}

/** Chooses the scope in which a name is declared, and creates the variable there if it is a new local one. */
function chooseScope(shell: ShellState, { builtin, on }: DeclareRequest, name: string): VariableScope {
  const { variables } = shell;
  if (on.includes("g")) return variables.global;
  const holder = variables.findScope(name);
  const outer = variables.find(name);
  const local = isExportOrReadonly(builtin) ? undefined : variables.local;
  const isTemporary = outer && holder?.kind === "temporary";
  if (!local) {
    if (!isTemporary || holder.isSealed || !/[rx]/.test(on)) return holder ?? variables.global;
    // `name=value export name` makes the assignment last, and so does an `export` in a function called that way.
    holder.variables.delete(name);
    const lasting = variables.findScope(name) ?? variables.global;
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
  invalidateCaches(shell, name);
  return local;
}

/** Applies every attribute but `r`, which must wait for the value. */
function applyDeclaredAttributes(
  shell: ShellState,
  name: string,
  scope: VariableScope,
  { builtin, on, off }: DeclareRequest,
  wantsArray: boolean,
): void {
  const variable = shell.variables.edit(name, scope);
  if ([..."aA"].some((letter) => off.includes(letter) && hasAttribute(variable, letter))) {
    throw new ShellError(`${name}: cannot destroy array variables in this way`);
  }
  if (on.includes("A") && hasAttribute(variable, "a"))
    throw new ShellError(`${name}: cannot convert indexed to associative array`);
  if (on.includes("a") && hasAttribute(variable, "A"))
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
    !isExportOrReadonly(builtin)
  ) {
    variable.value = undefined;
    ensureArray(variable);
  }
  if (kind && variable.value !== undefined) ensureArray(variable);
}

async function assignOperand(
  shell: ShellState,
  operand: DeclareOperand,
  scope: VariableScope,
  readsLists: boolean,
): Promise<void> {
  const { reference, value, append } = operand;
  if (value === undefined) return;
  const slot = await resolveSlot(shell, reference, scope);
  const variable = shell.variables.find(slot.name, slot.scope);
  let { elements } = operand;
  if (!elements && readsLists && isArray(variable) && slot.key === undefined && /^\(.*\)$/s.test(value)) {
    const words = parseArray(value);
    if (!words) throw new ShellError(`${value}: syntax error in array assignment`);
    elements = await expandArrayLiteral(shell, words, hasAttribute(variable, "A"));
  }
  await (elements ? writeArray(shell, slot, elements, append) : writeSlot(shell, slot, value, append));
}

/** Declares a name reference, for `declare -n`. */
function declareReference(
  shell: ShellState,
  { on }: DeclareRequest,
  { reference, value, append }: DeclareOperand,
  scope: VariableScope,
): void {
  const { name } = reference;
  const existing = shell.variables.find(name, scope);
  if (reference.subscript !== undefined || isArray(existing))
    throw new ShellError(`${name}: reference variable cannot be an array`);
  assertWritable(shell, name, scope);
  const target = value === undefined ? toScalar(existing) : (append ? (toScalar(existing) ?? "") : "") + value;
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

/** Prints every variable that has a value, and then every function, as `set` does. */
export function listVariablesAndFunctions(shell: ShellState): Promise<number> {
  const { variables, functions, utf8 } = shell;
  const assignments = variables
    .names()
    .filter(isName)
    .flatMap((name) => {
      const { value } = variables.find(name) ?? {};
      if (value === undefined) return [];
      return `${name}=${typeof value === "string" ? quoteIfNeeded(value, utf8) : formatArrayLiteral(value, utf8)}`;
    });
  const definitions = sortFunctions(functions).map(({ node }) => printFunction(node));
  return printAndSucceed(shell, [...assignments, ...(shell.options.has("posix") ? [] : definitions)]);
}

function sortFunctions(functions: ReadonlyMap<string, ShellFunction>): ShellFunction[] {
  return [...functions.keys()].sort().flatMap((name) => functions.get(name) ?? []);
}

/** Prints declarations, for `declare -p` and for any declaring builtin that is given no names. */
function listDeclarations(shell: ShellState, { builtin, on }: DeclareRequest, names: string[]): Promise<number> {
  const { variables } = shell;
  if (names.length === 0 && on === "" && builtin !== "local" && builtin !== "export")
    return listVariablesAndFunctions(shell);
  const wanted = [...on.replace(/[^inlrtux]/g, "")];
  const isWanted = (name: string): boolean => {
    const variable = variables.find(name);
    if (!isName(name) || [..."aA"].some((letter) => on.includes(letter) && !hasAttribute(variable, letter)))
      return false;
    return wanted.length === 0 || wanted.some((letter) => hasAttribute(variable, letter));
  };
  const all = builtin === "local" ? [...(variables.local?.variables.keys() ?? [])].sort() : variables.names();
  return forEachOperand(shell, builtin, names.length > 0 ? names : all.filter(isWanted), (name) => {
    const variable = variables.find(name, builtin === "local" ? variables.local : undefined);
    if (!variable) throw new ShellError(`${name}: not found`);
    const line = formatDeclaration(name, variable, shell.utf8);
    const isPosix = shell.options.has("posix") && isExportOrReadonly(builtin);
    return shell.printLines([isPosix ? line.replace(/^declare -\w+/, builtin) : line]);
  });
}

/** Lists functions or changes their attributes, for `declare -f`, `declare -F`, `export -f` and `readonly -f`. */
function declareFunctions(shell: ShellState, { builtin, on, off }: DeclareRequest, names: string[]): Promise<number> {
  const added = on.replace(/[^rtx]/g, "");
  if (names.length === 0) {
    const listed = sortFunctions(shell.functions).filter(({ attributes }) =>
      [...added].every((letter) => attributes.includes(letter)),
    );
    const lines = listed.flatMap(({ node, attributes }) => {
      const summary = `declare -f${[...attributes].sort().join("")} ${node.name.text}`;
      return on.includes("F") ? summary : [printFunction(node), ...(attributes ? [summary] : [])];
    });
    return printAndSucceed(shell, lines);
  }
  return forEachOperand(shell, builtin, names, (name) => {
    const found = shell.functions.get(name);
    if (!found && isExportOrReadonly(builtin)) throw new ShellError(`${name}: not a function`);
    if (!found) return false;
    if (added || off) {
      const changed = { value: undefined, attributes: found.attributes };
      setAttributes(changed, added, off.replaceAll("r", ""));
      return shell.functions.set(name, { ...found, attributes: changed.attributes });
    }
    const place = shell.options.has("extdebug") ? ` ${getLineNumber(found.node)} ${found.source}` : "";
    const summary = on.includes("p") ? `declare -f${found.attributes} ${name}` : name + place;
    return shell.printLines([on.includes("F") ? summary : printFunction(found.node)]);
  });
}

export function unsetBuiltin(shell: ShellState, args: string[]): Promise<number> {
  const { flags, operands } = parseBuiltinFlags(args, "fnv");
  if (flags.has("f") && flags.has("v")) throw new ShellError("cannot simultaneously unset a function and a variable");
  return forEachOperand(shell, "unset", operands, (text) => {
    const written = parseReference(text) ?? parseLooseReference(text);
    if (!written && flags.has("v")) throw new IdentifierError(text);
    if (!written || flags.has("f") || (flags.size === 0 && !shell.variables.find(written.name)))
      return unsetFunction(shell, text);
    if (flags.has("n") && !hasAttribute(shell.variables.find(written.name), "n")) return undefined;
    return unsetVariable(shell, flags.has("n") ? written : (followNameRefs(shell, written) ?? written));
  });
}

/** Parses a reference whose key holds a lone quote or bracket, as it can after `unset "table[$key]"`. */
function parseLooseReference(text: string): VariableRef | undefined {
  const [, name, key] = /^([A-Za-z_]\w*)\[(.+)\]$/s.exec(text) ?? [];
  return name && key ? { name, subscript: key.replace(/['"[\]]/g, "\\$&") } : undefined;
}

function unsetFunction(shell: ShellState, name: string): void {
  if (shell.functions.get(name)?.attributes.includes("r"))
    throw new ShellError(`${name}: cannot unset: readonly function`);
  shell.functions.delete(name);
}

async function unsetVariable(shell: ShellState, reference: VariableRef): Promise<void> {
  const { name, subscript } = reference;
  const variable = shell.variables.find(name);
  if (hasAttribute(variable, "r")) throw new ShellError(`${name}: cannot unset: readonly variable`);
  if (subscript !== undefined && variable?.value === undefined) return;
  if (isWholeArray(subscript) && !(variable?.value instanceof AssociativeArray)) {
    if (typeof variable?.value === "string") throw new ShellError(`${name}: not an array variable`);
    shell.variables.edit(name).value = new IndexedArray();
    return;
  }
  const { key } = subscript === undefined ? { key: undefined } : await resolveSlot(shell, reference);
  if (key === undefined || (key === 0 && typeof variable?.value === "string")) {
    shell.variables.unset(name);
    invalidateCaches(shell, name);
    return;
  }
  const { value } = shell.variables.edit(name);
  if (typeof value !== "object") throw new ShellError(`${name}: not an array variable`);
  if (isBadKey(key)) throw new ShellError(`[${subscript}]: bad array subscript`);
  value.delete(key);
}
