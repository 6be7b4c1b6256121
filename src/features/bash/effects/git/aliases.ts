import type { Effect } from "../../../../core/effect.ts";
import { wordsOf } from "../../../../policy/commands.ts";
import { asInner, type Command, literal, UNSEEN, type Word } from "../command.ts";
import type { Arguments } from "../flags.ts";
import { innerScripts, judgeText } from "../script.ts";
import { userSettings } from "./repository.ts";
import type { Setting } from "./settings.ts";

const NAMES_COMMAND =
  /^(core\.(pager|editor|sshcommand|askpass|fsmonitor|gitproxy)|pager\..+|sequence\.editor|diff\.external|.+\.(command|cmd|textconv|driver|clean|smudge|process|program|helper|uploadpack|receivepack))$/is;

/** The settings that the command itself brings, in variables and with `-c`. */
function givenSettings(global: Arguments, { variables }: Command): Setting[] {
  const exported = Object.keys(variables)
    .filter((variable) => variable.startsWith("GIT_CONFIG_KEY_"))
    .map((variable): Setting => [variables[variable] ?? "", variables[variable.replace("KEY", "VALUE")] ?? ""]);
  const given = global
    .values("-c")
    .map(({ text }): Setting => [text.replace(/=.*/s, ""), text.replace(/^[^=]*=?/, "")]);
  return [...exported, ...given];
}

/** What is done by the commands that those settings name. */
export function commandsInSettings(global: Arguments, command: Command): Promise<Effect[]> {
  const scripts = givenSettings(global, command)
    .filter(([key, value]) => NAMES_COMMAND.test(key) && !/^(cat|true|false|)$/.test(value))
    .map(([, value]) => (value === UNSEEN.text ? UNSEEN : literal(value.replace(/^!/, ""))));
  const variables = Object.entries(command.variables).filter(([name]) => !name.startsWith("GIT_CONFIG_"));
  return innerScripts(scripts, { ...command, variables: Object.fromEntries(variables) });
}

export async function aliasOf(
  name: string,
  global: Arguments,
  own: Setting[],
  command: Command,
): Promise<Word | undefined> {
  const key = `alias.${name.toLowerCase()}`;
  const { variables } = command;
  const settings = [...(await userSettings(command.scene)), ...own, ...givenSettings(global, command)];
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
