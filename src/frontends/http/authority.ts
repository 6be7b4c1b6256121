import type { LiveRun, RunSettings } from "../../api/index.ts";
import { Conflict, Refusal } from "../../core/errors.ts";

export type Settings = Partial<Omit<RunSettings, "attended">>;

/** A message's settings over the server's, which they may narrow and never widen. */
export function narrow(server: Settings, asked: Settings): Settings {
  const widens = {
    mode: (server.mode ?? "code") !== "code" && asked.mode === "code",
    agent: (server.agent ?? asked.agent) !== (asked.agent ?? server.agent),
    max_turns: (asked.max_turns ?? 0) > (server.max_turns ?? Number.POSITIVE_INFINITY),
    max_cost: (asked.max_cost ?? 0) > (server.max_cost ?? Number.POSITIVE_INFINITY),
  };
  for (const key of Object.keys(widens) as (keyof typeof widens)[]) {
    if (widens[key]) throw new Refusal(`This server runs with ${key} ${server[key]}. A message cannot go beyond that.`);
  }
  return { ...server, ...asked };
}

/** A run keeps the settings that it began with, so words that were meant for others must not join it. */
export function checkJoining(run: LiveRun, wanted: Settings): void {
  for (const key of ["mode", "agent", "model"] as const) {
    if (wanted[key] === undefined || wanted[key].toLowerCase() === run[key].toLowerCase()) continue;
    throw new Conflict(
      `Run ${run.id} has the ${key} ${run[key]}, not ${wanted[key]}. Wait for it to end, or cancel it.`,
    );
  }
}
