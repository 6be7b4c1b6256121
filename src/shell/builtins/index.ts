import type { ShellState } from "../state/shell.ts";
import { alias, unalias } from "./alias.ts";
import { type Builtin, usageError } from "./builtin.ts";
import { builtin, command, enable, hash, help, type } from "./commands.ts";
import { compgen } from "./compgen.ts";
import { caller, evalText, exec, exit, leaveLoop, letExpressions, returnFrom, shift, source } from "./control.ts";
import { declaring } from "./declare.ts";
import { cd, dirs, popd, pushd, pwd } from "./directories.ts";
import { getopts } from "./getopts.ts";
import { bind, complete, compopt, fc, history, logout } from "./interactive.ts";
import { disown, jobs, kill, wait } from "./jobs.ts";
import { set, shopt } from "./options.ts";
import { echo, printf } from "./printf.ts";
import { mapfile, read } from "./read.ts";
import { times, ulimit, umask } from "./resources.ts";
import { bracket, test } from "./test.ts";
import { trap } from "./trap.ts";
import { unset } from "./unset.ts";

function refusing(feature: string, names: string[]): Record<string, Builtin> {
  const refuse = (): never => {
    throw usageError(`${feature} is not supported by bmo's shell`);
  };
  return Object.fromEntries(names.map((name) => [name, refuse]));
}

let table: Map<string, Builtin> | undefined;

/** Built on first use, because the builtins and the interpreter import each other. */
export function builtins(): ReadonlyMap<string, Builtin> {
  table ??= new Map(
    Object.entries<Builtin>({
      ":": () => 0,
      ".": source,
      "[": bracket,
      alias,
      bind,
      break: leaveLoop("break"),
      builtin,
      caller,
      cd,
      command,
      compgen,
      complete,
      compopt,
      continue: leaveLoop("continue"),
      declare: declaring("declare"),
      dirs,
      disown,
      echo,
      enable,
      eval: evalText,
      exec,
      exit,
      export: declaring("export"),
      false: () => 1,
      fc,
      getopts,
      hash,
      help,
      history,
      jobs,
      kill,
      let: letExpressions,
      local: declaring("local"),
      logout,
      mapfile,
      popd,
      printf,
      pushd,
      pwd,
      read,
      readarray: mapfile,
      readonly: declaring("readonly"),
      return: returnFrom,
      set,
      shift,
      shopt,
      source,
      test,
      times,
      trap,
      true: () => 0,
      type,
      typeset: declaring("typeset"),
      ulimit,
      umask,
      unalias,
      unset,
      wait,
      ...refusing("job control", ["bg", "fg", "suspend"]),
    }),
  );
  return table;
}

/** POSIX's special builtins, which differ from the others under `set -o posix`. */
export const SPECIAL_BUILTINS: ReadonlySet<string> = new Set(
  ": . break continue eval exec exit export readonly return set shift source times trap unset".split(" "),
);

export function findBuiltin(shell: ShellState, name: string): Builtin | undefined {
  return shell.disabledBuiltins.has(name) ? undefined : builtins().get(name);
}
