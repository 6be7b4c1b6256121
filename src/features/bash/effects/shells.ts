import { asInner, type Command, type Conduct, feedOf, isLater, literal, UNSEEN, type Word } from "./command.ts";
import { parseArguments } from "./flags.ts";
import { noticed, reads, write } from "./places.ts";
import { judgeText } from "./script.ts";

/** Shells that read a plain script as bmo does. */
const POSIX_SHELL = /^(sh|bash|dash|ash)$/;
const SHELL_FLAGS = "-ceuxvls -oO= --login --noprofile --norc --posix --command --rcfile< --init-file<";
const QUIET_OPTION = /^(pipefail|errexit|nounset|xtrace)$/;

export async function shell(command: Command): Promise<Conduct> {
  const args = command.args.map((word) => (/^\+[a-z]+$/i.test(word.text) ? literal(`-+${word.text.slice(1)}`) : word));
  const parsed = parseArguments(args, SHELL_FLAGS, true);
  const [first, ...others] = parsed.operands;
  if (args.length === 1 && args[0]?.text === "--version") return { readOnly: true, effects: [] };
  if (args.some(isLater)) command.foresight.blind = true;
  if (first && parsed.has("-c --command")) {
    const isUsual = parsed.listed && !parsed.has("--rcfile --init-file");
    const isQuiet = parsed.values("-o -O").every(({ text }) => QUIET_OPTION.test(text));
    return foreign(first, others, command, POSIX_SHELL.test(command.name) && isUsual && isQuiet);
  }
  if (first && isLater(first)) return { readOnly: false, effects: [] };
  if (first?.known && !parsed.has("-s") && !/^(-$|\/dev\/|\/proc\/)/.test(first.text)) {
    return {
      readOnly: false,
      effects: [...(await reads([first], command)), ...(await noticed(others, command, true))],
    };
  }
  const feed = await feedOf(command);
  const readsInput = !first || parsed.has("-s") || /^(-|\/dev\/stdin)$/.test(first.text);
  if (readsInput && (feed?.kind === "foreseen" || feed?.kind === "file")) return { readOnly: false, effects: [] };
  const script = readsInput && feed?.kind === "text" ? literal(feed.text) : UNSEEN;
  return foreign(script, [literal(command.name), ...parsed.operands], command, false);
}

/** A script whose commands bmo does not get to judge as they run. Unless it is plain, it is approved as a whole. */
async function foreign(script: Word, parameters: Word[], command: Command, mayBePlain: boolean): Promise<Conduct> {
  const firstUnknown = parameters.findIndex((word) => !word.known);
  const values = parameters.slice(0, firstUnknown < 0 ? undefined : firstUnknown).map(({ text }) => text);
  const conduct = await judgeText(script, { ...command, starter: "shell" }, values);
  if (conduct.readOnly && mayBePlain) return conduct;
  return { readOnly: false, effects: asInner(conduct.effects) };
}

/** bmo itself, started by the model. */
export async function bmo(command: Command): Promise<Conduct> {
  const { args, scene } = command;
  const parsed = parseArguments(args, "* -c? --cwd= --format= --model= --session= --sandbox= --agent= --mode=");
  const subcommand = parsed.operands[0]?.text ?? "";
  if (args.length === 1 && parsed.has("--version --help")) return { readOnly: true, effects: [] };
  if (subcommand === "shell") {
    const [script] = parseArguments(args, "* -c= --command=").values("-c --command");
    return foreign(script ?? UNSEEN, [], command, false);
  }
  const isHidden = parsed.operands[0]?.open === "unseen";
  if (isHidden || /^(trust|auth|uninstall)$/.test(subcommand) || parsed.has("--trust-project")) {
    const { config, data } = scene.rules.dirs;
    return { readOnly: false, effects: [write({ path: subcommand === "auth" ? config : data })] };
  }
  return { readOnly: false, effects: await noticed(args, command, false) };
}
