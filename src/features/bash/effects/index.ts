import type { Effect } from "../../../core/effect.ts";
import type { ShellAction } from "../../../shell/contract.ts";
import { type Context, type Foresight, literal, type Scene, withoutSpared } from "./command.ts";
import { learnGitPlaces } from "./git/special.ts";
import { judgeCommand } from "./judge.ts";
import { judgeOutline, outlineIn, redirectionEffects } from "./script.ts";

export type { Scene };

export interface ActionEffects {
  effects: Effect[];
  /** To run in place of the action's own. */
  argv?: string[];
  /** To add to its environment. */
  env?: Record<string, string>;
}

/** An exec does not show what is piped into it, so `find | xargs cat` can only be judged with its script. */
const foreseen = new WeakMap<object, Foresight>();

function contextFor(scene: Scene, foresight: Foresight): Context {
  return { scene, foresight, cwd: scene.workspace.cwd, variables: {}, starter: "bmo", depth: 0, judge: judgeCommand };
}

/** All that the script's text shows it will do. Throws the parser's error. */
export async function scriptEffects(script: string, scene: Scene): Promise<Effect[]> {
  // Until a sandbox has started, neither its variables nor its home are known.
  await scene.workspace.home();
  await learnGitPlaces(scene);
  const context = contextFor(scene, { blind: false, functions: new Set(), commands: 0 });
  const { effects } = await judgeOutline(outlineIn(script, context), context);
  foreseen.set(scene.call ?? scene, context.foresight);
  return distinct(effects);
}

/** What one expanded command or redirection does. */
export async function actionEffects(action: ShellAction, scene: Scene): Promise<ActionEffects> {
  const known = foreseen.get(scene.call ?? scene);
  const base = contextFor(scene, { blind: false, functions: known?.functions ?? new Set(), commands: 0 });
  if (action.kind !== "exec") {
    return { effects: await redirectionEffects({ kind: action.kind, target: literal(action.path) }, base) };
  }
  const context: Context = { ...base, cwd: action.cwd, variables: action.changedEnv, running: true };
  if (known && !known.blind) context.input = async () => ({ kind: "foreseen" });
  const { effects, hardening } = await judgeCommand(action.argv.map(literal), context, action.program);
  const argv = hardening?.args && [...action.argv.slice(0, 1), ...hardening.args];
  return { effects: distinct(withoutSpared({ effects, hardening })), argv, env: hardening?.env };
}

function distinct(effects: Effect[]): Effect[] {
  return [...new Map(effects.map((effect) => [JSON.stringify(effect), effect])).values()];
}
