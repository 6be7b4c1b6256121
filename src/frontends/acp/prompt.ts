import type { ContentBlock, StopReason } from "@agentclientprotocol/sdk";
import { isSentence, parseSlash, type RunResult, readPlan, type SlashCommand, type Task } from "../../api/index.ts";
import { Problem } from "../../core/errors.ts";
import { runCommand } from "./commands.ts";
import { type Prompt, readPrompt } from "./content.ts";
import { escaped } from "./markdown.ts";
import { offerPlan } from "./plans.ts";
import type { Thread } from "./thread.ts";
import { warning } from "./updates.ts";

interface Ending {
  /** Why the model ended its last reply. */
  lastStop?: string;
  isAtLimit?: boolean;
}

/** One prompt, from its blocks to the reason why its turn ended. */
export async function takePrompt(thread: Thread, blocks: ContentBlock[], request: AbortSignal): Promise<StopReason> {
  const { editor, project, questions } = thread;
  const prompt = await readPrompt(blocks, project);
  const heard = questions.answerInWords(asAnswer(thread, prompt));
  if (heard === "unfit") return "end_turn";

  async function turn(): Promise<StopReason> {
    if (heard) return "end_turn";
    for (const name of prompt.withheld ?? []) {
      thread.send(
        warning(editor, `${name} may hold secrets, so only its name was sent. The agent can ask to read it.`),
      );
    }
    const late = questions.late.hear(prompt.text);
    if (!late?.isRefused) return carryOut(thread, { ...prompt, text: late?.prompt ?? prompt.text });
    thread.say("It was not done.");
    return "end_turn";
  }
  return (await thread.inTurn(request, turn)) ?? "cancelled";
}

/** Undefined for a command, or a prompt with attachments. A path such as `/tmp` is no command, and may well answer. */
function asAnswer(thread: Thread, { text, attach }: Prompt): string | undefined {
  const slash = slashIn(text);
  return attach.length > 0 || (slash && thread.offers(slash.name)) ? undefined : text;
}

async function carryOut(thread: Thread, { text, attach }: Prompt): Promise<StopReason> {
  const task = await taskOf(thread, text);
  if (!task) return "end_turn";
  const { project, signal } = thread;
  const seen = readPlan(project.session(thread.id))?.revision ?? 0;
  const ending: Ending = {};
  const result = await thread.seat.run(task, attach, (input, session) => {
    const stopFollowing = project.session(session).follow("now", (event) => {
      if (event.type === "model.replied") ending.lastStop = event.data.stop;
      if (event.type === "run.ended") ending.isAtLimit = event.data.isAtLimit;
    });
    const run = (): Promise<RunResult> => project.prompt(session, { ...input, attended: true }, { signal });
    return thread.showing(session, run).finally(stopFollowing);
  });
  const reason = stopReasonOf(thread, result, ending);
  const revision = reason === "end_turn" && (await offerPlan(thread, seen));
  return revision ? carryOut(thread, { text: `/approve --revision=${revision}`, attach: [] }) : reason;
}

/** The REPL's `!command` is not taken here, where a Markdown image begins the same way. */
function slashIn(text: string): SlashCommand | undefined {
  return text.trimStart().startsWith("/") ? parseSlash(text) : undefined;
}

async function taskOf(thread: Thread, text: string): Promise<Task | undefined> {
  const slash = slashIn(text);
  try {
    return slash && !(await isSentence(thread.seat, slash)) ? await runCommand(thread, slash) : { text };
  } catch (error) {
    if (!(error instanceof Problem) || thread.signal.aborted) throw error;
    thread.say(escaped(error.message));
    return undefined;
  }
}

function stopReasonOf(
  thread: Thread,
  { status, error, denied }: RunResult,
  { lastStop, isAtLimit }: Ending,
): StopReason {
  if (status === "completed" || !error) return "end_turn";
  if (status === "interrupted") return "cancelled";
  if (lastStop === "refusal") return "refusal";
  if (status === "failed") throw new Problem(error);
  // A refused call already shows as failed.
  if (isAtLimit || denied.length === 0) thread.send(warning(thread.editor, error));
  if (isAtLimit) return "max_turn_requests";
  return lastStop === "length" ? "max_tokens" : "end_turn";
}
