// The words that the ledger and the page share.
import { type AgentRuntime, collectWordings, type EventWording } from "../../../agent/index.ts";
import type { Event, Events, Session } from "../../../core/events.ts";
import { shorten, stripControlCodes } from "../../../core/format.ts";

export function oneLine(text: string, length: number): string {
  const beginning = stripControlCodes(text.slice(0, length * 10));
  return shorten(beginning.replace(/\s+/g, " ").trim(), length);
}

/** Goes after the mode and model that a run began with. */
export function formatShifts(shifts: Events["run.shifted"][]): string {
  return shifts.map(({ mode, model }) => `; then on ${model}, in ${mode} mode`).join("");
}

/** Says in full what an event means to a person. It gives nothing for an event that only bmo reads. */
export type DescribeEvent = (event: Event) => string | undefined;

export function createDescriber({ manifests }: AgentRuntime, { folder }: Session): DescribeEvent {
  const wordings = collectWordings(manifests);
  return ({ type, data }) => (wordings[type] as EventWording<unknown> | undefined)?.ledger?.(data, folder);
}
