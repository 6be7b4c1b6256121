import { Problem, Refusal } from "../core/errors.ts";
import { newId } from "../core/hash.ts";
import { type AssistantMessage, callsOf, textOf } from "../core/message.ts";
import type { Chunk, ModelRequest, Reply } from "../core/model.ts";
import { type ActiveRun, remarksOf } from "./active-run.ts";
import { askModel, checkLimits } from "./asking.ts";
import { withinBudget } from "./context/fit.ts";
import { conversation } from "./conversation.ts";
import { closeUnanswered, dispatch } from "./dispatch.ts";
import { admitQueued, isSteered } from "./prompts.ts";
import { endingOf } from "./result.ts";

/** How often the model may be sent back without a call in between, and how often in all by features. */
const MAX_SEND_BACKS = 3;
const MAX_OBJECTIONS = 8;

const CUT_OFF =
  "Your reply reached the output limit, and any unfinished tool call in it was dropped. " +
  "Go on from where it stopped, in smaller pieces.";

/** Asks the model and runs its calls until it has an answer. A `Refusal` means that the run stopped short. */
export async function converse(run: ActiveRun): Promise<void> {
  let sendBacks = 0;
  let objections = 0;
  for (;;) {
    checkLimits(run);
    await admitQueued(run);
    for (const feature of run.features) await feature.beforeRequest?.(run);
    run.recast();
    const reply = await withinBudget(run, (request) => streamReply(run, request));
    if (reply.stop === "refusal") throw new Problem("The model declined to go on. Reword the task or change --model.");

    const objection = await remarksOf(run, (feature) => feature.afterReply?.(run, reply));
    const calls = objection ? [] : callsOf(reply.message);
    if (objection) closeUnanswered(run.session, "The reply was rejected.");
    await dispatch(run, calls);

    const note = objection ?? (await reasonToGoOn(run, reply));
    if (note) run.session.append("note.added", { text: note });
    else if (calls.length === 0 && reply.stop === "end" && !isSteered(run)) return;

    sendBacks = calls.length > 0 || isSteered(run) ? 0 : sendBacks + 1;
    if (objection || (note && reply.stop !== "length")) objections++;
    if (sendBacks > MAX_SEND_BACKS || objections > MAX_OBJECTIONS) {
      throw new Refusal(`The model was sent back too often without finishing. ${note ?? ""}`.trim());
    }
  }
}

async function reasonToGoOn(run: ActiveRun, reply: Reply): Promise<string | undefined> {
  if (reply.stop === "length") return CUT_OFF;
  const isAnswer = reply.stop === "end" && callsOf(reply.message).length === 0 && !isSteered(run);
  if (!isAnswer) return undefined;
  const before = run.session.lastSeq;
  const objection = await objectionToStop(run);
  // What one feature has changed, as a hook may, can give an earlier one a reason to object.
  const [change] = objection ? [] : run.session.read(["files.changed"], before);
  return change ? objectionToStop(run) : objection;
}

async function objectionToStop(run: ActiveRun): Promise<string | undefined> {
  for (const feature of run.features) {
    const objection = await feature.beforeStop?.(run, endingOf(run.session).status);
    if (objection) return objection;
  }
  return undefined;
}

async function streamReply(run: ActiveRun, request: ModelRequest): Promise<Reply> {
  const { session, model, signal } = run;
  const startSeq = session.lastSeq;
  const masks = { reasoning: run.mask.textStream(), text: run.mask.textStream() };
  let streamed = "";

  /** Without a piece, it gives out what the mask was holding back. */
  function publish(kind: keyof typeof masks, piece?: string): void {
    const text = masks[kind](piece);
    if (text) session.publish({ type: `delta.${kind}`, data: { text } });
  }

  function flush(): void {
    publish("reasoning");
    publish("text");
  }

  function show(chunk: Chunk): void {
    if (chunk.type === "retry" || chunk.type === "reply") flush();
    if (chunk.type === "retry") streamed = "";
    if (chunk.type === "reasoning") publish("reasoning", chunk.text);
    if (chunk.type !== "text" || !chunk.text) return;
    streamed += chunk.text;
    publish("reasoning");
    publish("text", chunk.text);
  }

  try {
    const answered = await askModel(run, model, request, { watch: show });
    const reply = { ...answered, message: withOwnCallIds(answered.message, run) };
    const lastAttempt = [...session.read(["model.asked"], startSeq)].at(-1);
    session.append("model.replied", { ...reply, durationMs: lastAttempt ? Date.now() - lastAttempt.time : 0 });
    if (reply.stop === "end" && !textOf(reply.message).trim() && callsOf(reply.message).length === 0) {
      session.append("warning.raised", { text: "The model ended with an empty answer." });
    }
    return reply;
  } catch (error) {
    flush();
    if (signal.aborted && streamed.trim()) session.append("model.interrupted", { origin: model.name, text: streamed });
    throw error;
  }
}

/** A provider's id is kept only if it is new to the session and of a form that every provider accepts. */
function withOwnCallIds(message: AssistantMessage, { session }: ActiveRun): AssistantMessage {
  const { callIds } = session.fold(conversation);
  const inReply = new Set<string>();
  const content = message.content.map((part) => {
    if (part.type !== "tool_call") return part;
    const isUsable = /^[\w-]{1,40}$/.test(part.id) && !callIds.has(part.id) && !inReply.has(part.id);
    inReply.add(part.id);
    return isUsable ? part : { ...part, id: newId("call") };
  });
  return { ...message, content };
}
