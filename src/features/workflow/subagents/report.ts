import { emptyResult, type RunResult, readSubagents, runState, saveToSpill } from "../../../agent/index.ts";
import { capList, shorten } from "../../../core/format.ts";
import type { Brood } from "./brood.ts";
import { describeProposal, proposalsOf, summaryOf } from "./proposals/proposal.ts";

/** In characters, for all the answers in one result. */
const ROOM = 40_000;
const MOST_LISTED = 20;

/** What the model is told of its children. */
export function reportOn(brood: Brood, ids: string[]): string {
  const { log, workspace } = brood.parts;
  const run = brood.parent;
  const proposals = [...proposalsOf(log.topOf(run.session)).values()];

  function fitted(answer: string): string {
    const room = Math.floor(ROOM / ids.length);
    return answer.length > room ? `${shorten(answer, room)}\n[All of it is in ${saveToSpill(run, answer)}]` : answer;
  }

  /** Of a child that ended in an earlier run. */
  function loggedResult(id: string): RunResult {
    const { status, error = null } = readSubagents(run.session).get(id) ?? {};
    const logged = log.find(id)?.fold(runState).result ?? emptyResult();
    return { ...logged, status: status && status !== "running" ? status : "interrupted", error };
  }

  const reports = ids.map((id) => {
    const { agent, worktree } = readSubagents(run.session).get(id) ?? {};
    if (brood.isWorking(id)) return `${id} (${agent}) is still running. Use wait_agent again, or close_agent.`;
    const { status, error, text, files_changed, denied } = brood.hear(id) ?? loggedResult(id);
    const proposal = proposals.findLast(({ child, status }) => child === id && status !== "rejected");
    const changed = worktree ? [] : files_changed.map(workspace.show);
    const lines = [
      `${id} (${agent}) ${status}.${error ? ` ${error}` : ""}`,
      fitted(text.trim()),
      changed.length > 0 && `It changed: ${listed(changed)}`,
      denied.length > 0 &&
        `It was refused: ${listed(denied.map(({ action, rule }) => `${shorten(action, 200)} (${rule})`))}`,
      worktree && !proposal && "It proposes no change.",
      proposal && `Proposal ${describeProposal(summaryOf(proposal))}`,
      proposal?.status === "submitted" &&
        "It is not in your files until you use proposal_apply. proposal_diff shows it.",
    ];
    return lines.filter(Boolean).join("\n");
  });
  return reports.join("\n\n");
}

function listed(items: string[]): string {
  return capList(items, MOST_LISTED).join(", ");
}
