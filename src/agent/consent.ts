import { Refusal } from "../core/errors.ts";
import { flag } from "../core/flag.ts";
import type { Call } from "./operation.ts";

export const yesFlag = flag("Do not ask first");

/** Asks where someone is there. Where nobody is, goes on unless there is a `risk`. */
export async function confirmChange(call: Call, details: string, question: string, risk?: string): Promise<void> {
  const warned = risk ? `${details}\nBut ${risk}.` : details;
  if (!call.confirm && risk)
    throw new Refusal(`Nothing was changed. This would happen:\n${warned} Add --yes to go on.`);
  if (call.confirm && !(await call.confirm(warned, question))) throw new Refusal("Nothing was changed.");
}
