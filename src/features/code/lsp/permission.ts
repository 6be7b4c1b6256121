import { type AgentRuntime, createCallState, findReadOnlyMode, findRootRun, type Run } from "../../../agent/index.ts";
import type { ExecEffect } from "../../../core/effect.ts";
import { Problem, Refusal } from "../../../core/errors.ts";
import type { View } from "../../../core/events.ts";
import { describeEffect } from "../../../policy/grants.ts";
import type { Launch } from "./roster.ts";

/** What policy takes for the tool. It is no real one's name, since leave to use a tool is not leave to run a program. */
const STARTER = "language server";

/** The call that needs a server. */
export interface Need {
  run: Run;
  callId: string;
  /** The call does its job without the server too. */
  isOptional?: boolean;
  /** It goes without the server sooner than ask. */
  isSilent?: boolean;
  /** It asks again after a no. */
  insists?: boolean;
}

/** Who last refused each server, by the words of its start. */
const refusals: View<Map<string, string>> = {
  name: "languageServerRefusals",
  initial: () => new Map(),
  on: {
    "permission.decided": (refusers, { tool, decisions }) => {
      for (const { action, allowed, by } of tool === STARTER ? decisions : []) {
        if (allowed) refusers.delete(action);
        else refusers.set(action, by);
      }
    },
  },
};

/**
 * Throws a `Refusal` unless the server may start. The gate is spared what it could only refuse to a call that has no
 * need of the server, because a refusal there would spoil the run's result.
 */
export async function permit(
  { rules, mask }: AgentRuntime,
  launch: Launch,
  need: Need,
  isRestart: boolean,
): Promise<void> {
  const { run, callId, isOptional, isSilent, insists } = need;
  const { name } = launch.definition;
  const text = mask.text(`${launch.words.join(" ")} as a language server`);
  const exec: ExecEffect = { kind: "exec", argv: launch.words, text, readOnly: false };
  const { outcome, rule } = run.gate.preview(STARTER, exec);
  if (!launch.asks && outcome !== "deny") return;

  const mode = findReadOnlyMode(run);
  if (mode && launch.asks) {
    throw new Refusal(
      `The ${name} language server can run the project's code, so ${mode} mode does not start it. Use search and view.`,
    );
  }
  if (isRestart) return;
  if (outcome !== "allow") {
    const refuser = findRootRun(run).session.fold(refusals).get(describeEffect(exec, rules.root));
    if (isOptional && (outcome === "deny" || !run.isAttended || isSilent || refuser)) throw new Refusal(rule);
    if (refuser === "user" && !insists) {
      throw new Problem(`The user chose not to start the ${name} language server. Use search and view.`);
    }
  }
  await run.gate.authorize(createCallState({ callId, tool: STARTER, subject: name, isOptional }), [exec]);
}
