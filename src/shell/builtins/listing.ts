import { arrayLiteral, declaration } from "../state/declarations.ts";
import { ShellError } from "../state/flow.ts";
import type { ShellFunction, ShellState } from "../state/shell.ts";
import { has, setAttributes } from "../state/variables.ts";
import { isName } from "../syntax/names.ts";
import { printFunction } from "../syntax/print.ts";
import { lineOf } from "../syntax/source.ts";
import { quoteIfNeeded } from "../text/quoting.ts";
import { forEachOperand, printed } from "./builtin.ts";
import type { Request } from "./declare.ts";

/** What `set` prints: every variable that has a value, then every function. */
export function listEverything(shell: ShellState): Promise<number> {
  const { variables, functions, utf8 } = shell;
  const assignments = variables
    .names()
    .filter(isName)
    .flatMap((name) => {
      const { value } = variables.find(name) ?? {};
      if (value === undefined) return [];
      return `${name}=${typeof value === "string" ? quoteIfNeeded(value, utf8) : arrayLiteral(value, utf8)}`;
    });
  const definitions = sortedFunctions(functions).map(({ node }) => printFunction(node));
  return printed(shell, [...assignments, ...(shell.options.has("posix") ? [] : definitions)]);
}

function sortedFunctions(functions: ReadonlyMap<string, ShellFunction>): ShellFunction[] {
  return [...functions.keys()].sort().flatMap((name) => functions.get(name) ?? []);
}

/** `declare -p`, and `declare` or its kin without names. */
export function listDeclarations(shell: ShellState, { builtin, on }: Request, names: string[]): Promise<number> {
  const { variables } = shell;
  if (names.length === 0 && on === "" && builtin !== "local" && builtin !== "export") return listEverything(shell);
  const wanted = [...on.replace(/[^inlrtux]/g, "")];
  const isWanted = (name: string): boolean => {
    const variable = variables.find(name);
    if (!isName(name) || [..."aA"].some((letter) => on.includes(letter) && !has(variable, letter))) return false;
    return wanted.length === 0 || wanted.some((letter) => has(variable, letter));
  };
  const all = builtin === "local" ? [...(variables.local?.variables.keys() ?? [])].sort() : variables.names();
  return forEachOperand(shell, builtin, names.length > 0 ? names : all.filter(isWanted), (name) => {
    const variable = variables.find(name, builtin === "local" ? variables.local : undefined);
    if (!variable) throw new ShellError(`${name}: not found`);
    const line = declaration(name, variable, shell.utf8);
    const isPosix = shell.options.has("posix") && (builtin === "export" || builtin === "readonly");
    return shell.printLines([isPosix ? line.replace(/^declare -\w+/, builtin) : line]);
  });
}

/** `declare -f` and `-F`, and `export -f` and `readonly -f`. */
export function declareFunctions(shell: ShellState, { builtin, on, off }: Request, names: string[]): Promise<number> {
  const added = on.replace(/[^rtx]/g, "");
  if (names.length === 0) {
    const listed = sortedFunctions(shell.functions).filter(({ attributes }) =>
      [...added].every((letter) => attributes.includes(letter)),
    );
    const lines = listed.flatMap(({ node, attributes }) => {
      const summary = `declare -f${[...attributes].sort().join("")} ${node.name.text}`;
      return on.includes("F") ? summary : [printFunction(node), ...(attributes ? [summary] : [])];
    });
    return printed(shell, lines);
  }
  return forEachOperand(shell, builtin, names, (name) => {
    const found = shell.functions.get(name);
    if (!found && (builtin === "export" || builtin === "readonly")) throw new ShellError(`${name}: not a function`);
    if (!found) return false;
    if (added || off) {
      const changed = { value: undefined, attributes: found.attributes };
      setAttributes(changed, added, off.replaceAll("r", ""));
      return shell.functions.set(name, { ...found, attributes: changed.attributes });
    }
    const place = shell.options.has("extdebug") ? ` ${lineOf(found.node)} ${found.source}` : "";
    const summary = on.includes("p") ? `declare -f${found.attributes} ${name}` : name + place;
    return shell.printLines([on.includes("F") ? summary : printFunction(found.node)]);
  });
}
