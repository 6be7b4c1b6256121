import type { Effect } from "../../../core/effect.ts";
import { type Context, literal, UNSEEN } from "./command.ts";
import { innerScripts } from "./script.ts";

const NAMES_COMMAND =
  /^(GIT_(EXTERNAL_DIFF|SSH|SSH_COMMAND|PROXY_COMMAND|EDITOR|SEQUENCE_EDITOR)|(GIT|SSH)_ASKPASS|\w*PAGER|EDITOR|VISUAL|LESS(OPEN|CLOSE)|CC|CXX)$/;

/** What is done by the commands that a program's changed variables name. See `Exec.altered`. */
export function commandsInVariables(altered: string[], context: Context): Promise<Effect[]> {
  const all = Object.entries(context.variables);
  const scripts = all
    .filter(([name, value]) => NAMES_COMMAND.test(name) && altered.includes(`${name}=${value}`))
    .map(([, value = ""]) => (value === UNSEEN.text ? UNSEEN : literal(value.replace(/^\|+-?/, ""))));
  const variables = Object.fromEntries(all.filter(([name]) => !NAMES_COMMAND.test(name)));
  return innerScripts(scripts, { ...context, variables });
}
