import { AssociativeArray, IndexedArray } from "../state/arrays.ts";
import { afterChange, follow, isBadKey, locate } from "../state/assignment.ts";
import { ShellError } from "../state/flow.ts";
import type { ShellState } from "../state/shell.ts";
import { has } from "../state/variables.ts";
import { isWholeArray, parseReference, type Reference } from "../syntax/names.ts";
import { forEachOperand, parseFlags } from "./builtin.ts";

export function unset(shell: ShellState, args: string[]): Promise<number> {
  const { flags, operands } = parseFlags(args, "fnv");
  if (flags.has("f") && flags.has("v")) throw new ShellError("cannot simultaneously unset a function and a variable");
  return forEachOperand(shell, "unset", operands, (text) => {
    const written = parseReference(text) ?? looseReference(text);
    if (!written && flags.has("v")) throw new ShellError(`\`${text}': not a valid identifier`);
    if (!written || flags.has("f") || (flags.size === 0 && !shell.variables.find(written.name)))
      return unsetFunction(shell, text);
    if (flags.has("n") && !has(shell.variables.find(written.name), "n")) return undefined;
    return unsetVariable(shell, flags.has("n") ? written : (follow(shell, written) ?? written));
  });
}

/** After `unset "table[$key]"`, the key can hold a lone quote or bracket. */
function looseReference(text: string): Reference | undefined {
  const [, name, key] = /^([A-Za-z_]\w*)\[(.+)\]$/s.exec(text) ?? [];
  return name && key ? { name, subscript: key.replace(/['"[\]]/g, "\\$&") } : undefined;
}

function unsetFunction(shell: ShellState, name: string): void {
  if (shell.functions.get(name)?.attributes.includes("r"))
    throw new ShellError(`${name}: cannot unset: readonly function`);
  shell.functions.delete(name);
}

async function unsetVariable(shell: ShellState, reference: Reference): Promise<void> {
  const { name, subscript } = reference;
  const variable = shell.variables.find(name);
  if (has(variable, "r")) throw new ShellError(`${name}: cannot unset: readonly variable`);
  if (subscript !== undefined && variable?.value === undefined) return;
  if (isWholeArray(subscript) && !(variable?.value instanceof AssociativeArray)) {
    if (typeof variable?.value === "string") throw new ShellError(`${name}: not an array variable`);
    shell.variables.edit(name).value = new IndexedArray();
    return;
  }
  const { key } = subscript === undefined ? { key: undefined } : await locate(shell, reference);
  if (key === undefined || (key === 0 && typeof variable?.value === "string")) {
    shell.variables.unset(name);
    afterChange(shell, name);
    return;
  }
  const { value } = shell.variables.edit(name);
  if (typeof value !== "object") throw new ShellError(`${name}: not an array variable`);
  if (isBadKey(key)) throw new ShellError(`[${subscript}]: bad array subscript`);
  value.delete(key);
}
