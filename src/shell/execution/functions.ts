import type { Function as FunctionNode } from "unbash";
import { SPECIAL_BUILTINS } from "../builtins/index.ts";
import { Return, ShellError } from "../state/flow.ts";
import { SET_OPTIONS, setOption } from "../state/options.ts";
import type { Frame, ShellFunction, ShellState } from "../state/shell.ts";
import type { Scope } from "../state/variables.ts";
import { isName } from "../syntax/names.ts";
import { printFunction } from "../syntax/print.ts";
import { lineOf, parseSource } from "../syntax/source.ts";
import { failureOf, runCommand } from "./commands.ts";
import { assertRoomToNest } from "./subshell.ts";
import { runTrap, withoutTraps } from "./traps.ts";

export async function defineFunction(shell: ShellState, node: FunctionNode): Promise<number> {
  const name = node.name.text;
  const { attributes = "" } = shell.functions.get(name) ?? {};
  if (/[$`'"\\]/.test(name)) return failureOf(shell, "", new ShellError(`\`${name}': not a valid identifier`));
  if (shell.options.has("posix") && (!isName(name) || SPECIAL_BUILTINS.has(name))) {
    throw new ShellError(`\`${name}': not a valid function name`, "shell", 2);
  }
  if (attributes.includes("r")) return failureOf(shell, name, new ShellError("readonly function"));
  const source = shell.source ?? (shell.input === "string" ? "environment" : "main");
  const exported = shell.options.has("allexport") && !attributes.includes("x") ? "x" : "";
  shell.functions.set(name, { node, source, attributes: attributes + exported });
  return 0;
}

export async function callFunction(
  shell: ShellState,
  { node, source, attributes }: ShellFunction,
  args: string[],
): Promise<number> {
  const name = node.name.text;
  const limit = Number(shell.variables.text("FUNCNEST"));
  if (limit > 0 && shell.frames.length >= limit)
    throw new ShellError(`${name}: maximum function nesting level exceeded (${limit})`);
  assertRoomToNest(shell);

  const { positional, loopDepth, optionOffset } = shell;
  const scope: Scope = { kind: "function", variables: new Map() };
  shell.positional = args;
  shell.loopDepth = 0;
  shell.nesting++;
  const run = async (): Promise<number> => {
    // Going on from a fresh stack lets calls nest deeper than the stack would.
    await undefined;
    shell.line = lineOf(node) ?? shell.line;
    await runTrap(shell, "DEBUG");
    const status = await untilReturn(async () => {
      const last = await runCommand(shell, node.body);
      shell.line = lineOf(node) ?? shell.line;
      return last;
    });
    await runTrap(shell, "RETURN");
    return status;
  };
  const hidden = attributes.includes("t") ? ["ERR"] : ["ERR", "DEBUG", "RETURN"];
  const scoped = (): Promise<number> => shell.variables.within(scope, () => withoutTraps(shell, hidden, run));
  try {
    return await inFrame(shell, { name, source, callerArguments: positional }, scoped);
  } finally {
    shell.positional = positional;
    shell.loopDepth = loopDepth;
    if (scope.variables.has("OPTIND")) shell.optionOffset = optionOffset;
    if (scope.variables.has("PATH")) shell.hashed.clear();
    shell.nesting--;
  }
}

export async function inFrame(
  shell: ShellState,
  frame: Omit<Frame, "calledAtLine">,
  run: () => Promise<number>,
): Promise<number> {
  const { line } = shell;
  shell.frames.push({ ...frame, calledAtLine: line });
  try {
    return await run();
  } finally {
    const saved = shell.frames.pop()?.savedOptions;
    if (saved) for (const option of SET_OPTIONS) setOption(shell.options, option, saved.has(option));
    shell.line = line;
  }
}

export async function untilReturn(run: () => Promise<number>): Promise<number> {
  try {
    return await run();
  } catch (end) {
    if (end instanceof Return) return end.status;
    throw end;
  }
}

/** Exported functions, in the variables that bash uses for them. */
export function exportedFunctions(shell: ShellState): Record<string, string> {
  const exported = [...shell.functions].filter(([, { attributes }]) => attributes.includes("x"));
  return Object.fromEntries(
    exported.map(([name, { node }]) => [
      `BASH_FUNC_${name}%%`,
      printFunction(node)
        .slice(name.length + 1)
        .replace("\n", ""),
    ]),
  );
}

export function importFunctions(shell: ShellState, env: Record<string, string>): void {
  for (const [variable, text] of Object.entries(env)) {
    const name = /^BASH_FUNC_([^/]+)%%$/.exec(variable)?.[1];
    if (name === undefined) continue;
    shell.variables.unset(variable);
    const { script, faults } = parseSource(`${name} ${text}`, 1);
    const node = script.commands.length === 1 && faults.length === 0 ? script.commands[0]?.command : undefined;
    if (node?.type === "Function" && node.name.text === name)
      shell.functions.set(name, { node, source: "environment", attributes: "x" });
  }
}
