// The agent's loop asks the model and runs its calls until the model has an answer.
import { Problem, Refusal } from "../core/errors.ts";
import type { Events } from "../core/events.ts";
import { getText, getToolCalls } from "../core/message.ts";
import type { Reply } from "../core/model.ts";
import { buildRequest, shrinkAfterOverflow } from "./context/fit.ts";
import { dispatch } from "./dispatch.ts";
import { collectBlocks } from "./feature.ts";
import { callModel, checkLimits } from "./model.ts";
import { closeUnanswered } from "./recovery.ts";
import type { Run } from "./run.ts";
import { isSteered, predictEnding, runState } from "./views/run-state.ts";

/** The model may be sent back this often without a call in between. */
const MAX_SEND_BACKS = 3;
/** Features may send the model back this often in one run. */
const MAX_OBJECTIONS = 8;

const REPLY_WAS_CUT =
  "Your reply reached the output limit, and any unfinished tool call in it was dropped. " +
  "Go on from where it stopped, in smaller pieces.";

/** Returns once the model has answered. It throws a `Refusal` if the run stops short. */
export async function agentLoop(run: Run): Promise<void> {
  const { session, agent } = run;
  let sendBacks = 0;
  let objections = 0;
  for (;;) {
    checkLimits(run);
    for (const [queued, content] of [...session.fold(runState).queued]) await admitPrompt(run, { content, queued });
    for (const feature of agent.features) await feature.beforeRequest?.(run);
    run.syncWithMode();

    const reply = await getReply(run);
    if (reply.stop === "refusal") throw new Problem("The model declined to go on. Reword the task or change --model.");
    const rejection = await collectBlocks(run, (feature) => feature.afterReply?.(run, reply));
    const calls = rejection ? [] : getToolCalls(reply.message);
    if (rejection) closeUnanswered(session, "The reply was rejected.");
    await dispatch(run, calls);

    const isAnswer = reply.stop === "end" && calls.length === 0 && !isSteered(run);
    const objection = rejection ?? (isAnswer ? await findObjectionToStop(run) : undefined);
    const note = objection ?? (reply.stop === "length" ? REPLY_WAS_CUT : undefined);
    if (note) session.append("note.added", { text: note });
    // The user may have typed a prompt while the features were being asked.
    else if (isAnswer && !isSteered(run)) return;

    sendBacks = calls.length > 0 || isSteered(run) ? 0 : sendBacks + 1;
    if (objection) objections++;
    if (sendBacks > MAX_SEND_BACKS || objections > MAX_OBJECTIONS) {
      throw new Refusal(`The model was sent back too often without finishing. ${note ?? ""}`.trim());
    }
  }
}

/** Adds a prompt to the conversation, unless a feature refuses it. Call it only when every call has its result. */
export async function admitPrompt(run: Run, prompt: Events["user.prompted"]): Promise<void> {
  for (const feature of run.agent.features) await feature.beforePrompt?.(run, getText(prompt));
  run.session.append("user.prompted", prompt);
}

/** Sends the next request. If the provider finds it too long, the context is shrunk and the request is built again. */
async function getReply(run: Run): Promise<Reply> {
  for (let overflows = 0; ; overflows++) {
    const request = await buildRequest(run);
    try {
      return await callModel(run, request);
    } catch (error) {
      await shrinkAfterOverflow(run, request, error, overflows);
    }
  }
}

async function findObjectionToStop(run: Run): Promise<string | undefined> {
  const before = run.session.lastSeq;
  const objection = await askBeforeStop(run);
  // What one feature has changed, as a hook may, can give an earlier one a reason to object.
  const [change] = objection ? [] : run.session.read(["files.changed"], before);
  return change ? askBeforeStop(run) : objection;
}

async function askBeforeStop(run: Run): Promise<string | undefined> {
  for (const feature of run.agent.features) {
    const answer = await feature.beforeStop?.(run, predictEnding(run.session).status);
    if (answer?.block) return answer.block;
  }
  return undefined;
}
