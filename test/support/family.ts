// These helpers script a model for runs in which an agent starts sub-agents.

import { call, DONE } from "./bmo.ts";
import type { Script, SeenRequest, Step } from "./fake-model/index.ts";

export const spawn = (prompt: string, more: object = {}): Step => call("spawn_agent", { prompt, ...more });
export const spawnAll = (prompts: string[], more: object = {}): Step => ({
  calls: prompts.map((prompt) => ({ name: "spawn_agent", args: { prompt, ...more } })),
});
export const WAIT: Step = call("wait_agent", {});

/** A model that keeps each agent to a script of its own, picked by the agent's first prompt. It ends by saying "Done." */
export function byTask(scripts: Record<string, (Step | Script)[]>): Script {
  const remaining = new Map(Object.entries(scripts).map(([task, steps]) => [task, steps.values()]));
  return (request) => {
    const step = remaining.get(taskOf(request))?.next().value ?? DONE;
    return typeof step === "function" ? step(request) : step;
  };
}

export function taskOf(request: SeenRequest): string {
  return request.userTexts[0]?.split("\n")[0] ?? "";
}

/** Every id with this prefix in what the model has been told. */
export function idsIn(request: SeenRequest, prefix: "ses" | "prop"): string[] {
  const told = request.results.map(({ text }) => text).join("\n");
  return [...new Set(told.match(new RegExp(`${prefix}_\\w+`, "g")))];
}

/** A step that is held back until `count` requests wait at it. */
export function meeting(count: number): (step: Step) => Script {
  const { promise, resolve } = Promise.withResolvers<void>();
  let arrived = 0;
  return (step) => async () => {
    if (++arrived === count) resolve();
    await promise;
    return step;
  };
}

export const NEVER: Script = () => new Promise(() => {});
