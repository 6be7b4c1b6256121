import type { Effect } from "../../../../core/effect.ts";
import { wordsOf } from "../../../../policy/commands.ts";
import { asInner, type Command, literal, UNSEEN, type Word } from "../command.ts";
import type { Arguments } from "../flags.ts";
import { judgeText } from "../script.ts";
import { userSettings } from "./repository.ts";
import type { Setting } from "./settings.ts";

export async function aliasOf(
  name: string,
  global: Arguments,
  own: Setting[],
  command: Command,
): Promise<Word | undefined> {
  const key = `alias.${name.toLowerCase()}`;
  const { variables } = command;
  const given = global
    .values("-c")
    .map(({ text }): Setting => [text.replace(/=.*/s, ""), text.replace(/^[^=]*=?/, "")]);
  const exported = Object.keys(variables)
    .filter((variable) => variable.startsWith("GIT_CONFIG_KEY_"))
    .map((variable): Setting => [variables[variable] ?? "", variables[variable.replace("KEY", "VALUE")] ?? ""]);
  const settings = [...(await userSettings(command.scene)), ...own, ...exported, ...given];
  const isUnread =
    global.values("--config-env").some(({ text }) => text.toLowerCase().startsWith(key)) ||
    variables.GIT_CONFIG_PARAMETERS?.toLowerCase().includes(key);
  if (isUnread) return UNSEEN;
  const value = settings.findLast(([each]) => each.toLowerCase() === key)?.[1];
  return value === undefined ? undefined : literal(value);
}

export async function aliasEffects(alias: Word, args: Word[], command: Command): Promise<Effect[]> {
  if (alias.text.startsWith("!")) {
    const script = literal(args.length > 0 ? `${alias.text.slice(1)} "$@"` : alias.text.slice(1));
    const parameters = ["git", ...args.map(({ text }) => text)];
    return asInner((await judgeText(script, { ...command, starter: "shell" }, parameters)).effects);
  }
  const options = command.args.slice(0, command.args.length - args.length - 1);
  const words = alias.known ? wordsOf(`git ${alias.text}`).slice(1).map(literal) : [alias];
  const expanded = [literal("git"), ...options, ...words, ...args];
  return asInner((await command.judge(expanded, { ...command, starter: "program" })).effects);
}
