// Handles `session/prompt`: reads the prompt's blocks, runs it as a command or a task, and says why the turn ended.
import { statSync } from "node:fs";
import { fileURLToPath } from "node:url";
import type { ContentBlock, StopReason } from "@agentclientprotocol/sdk";
import {
  inlineAttachment,
  isSentence,
  type Project,
  parseSlash,
  type RunResult,
  readPlan,
  realPath,
  type SlashCommand,
  type Task,
} from "../../api/index.ts";
import { Problem, UsageProblem } from "../../core/errors.ts";
import { shorten } from "../../core/format.ts";
import { displayPath, isWithin } from "../../core/paths.ts";
import { runEditorCommand } from "./commands.ts";
import { offerPlan } from "./dialogs.ts";
import { badParams, escapeMarkdown } from "./editor.ts";
import type { AcpSession } from "./session.ts";

interface RunEnding {
  /** This is why the model ended its last reply. */
  lastStop?: string;
  isAtLimit?: boolean;
}

interface EditorPrompt {
  text: string;
  attach: string[];
  /** These secret files were left out. */
  withheld?: string[];
}

interface PromptPart {
  /** These words stand for the block in the user's sentence. */
  words: string;
  attach?: string;
  withheld?: string;
}

/** Handles one prompt, and returns the reason why its turn ended. */
export async function handlePrompt(
  session: AcpSession,
  blocks: ContentBlock[],
  signal: AbortSignal,
): Promise<StopReason> {
  const { project, questions } = session;
  const prompt = await readBlocks(blocks, project);
  const asReply = questions.answerByMessage(toAnswerText(session, prompt));
  if (asReply === "unfit") return "end_turn";

  async function turn(): Promise<StopReason> {
    if (asReply) return "end_turn";
    for (const name of prompt.withheld ?? []) {
      session.warn(`${name} may hold secrets, so only its name was sent. The agent can ask to read it.`);
    }
    const late = questions.late.readPrompt(prompt.text);
    if (!late?.isRefused) return runPrompt(session, { ...prompt, text: late?.prompt ?? prompt.text });
    session.say("It was not done.");
    return "end_turn";
  }
  return (await session.inTurn(signal, turn)) ?? "cancelled";
}

/** Returns undefined for a command, or a prompt with attachments. A path such as `/tmp` may well be an answer. */
function toAnswerText(session: AcpSession, { text, attach }: EditorPrompt): string | undefined {
  const slash = findSlash(text);
  return attach.length > 0 || (slash && session.hasCommand(slash.name)) ? undefined : text;
}

async function runPrompt(session: AcpSession, { text, attach }: EditorPrompt): Promise<StopReason> {
  const task = await resolveTask(session, text);
  if (!task) return "end_turn";
  const { project, signal } = session;
  const seen = readPlan(project.session(session.id))?.revision ?? 0;
  const ending: RunEnding = {};
  const result = await session.client.run(task, attach, (input, id) => {
    const stopFollowing = project.session(id).follow("now", (event) => {
      if (event.type === "model.replied") ending.lastStop = event.data.stop;
      if (event.type === "run.ended") ending.isAtLimit = event.data.isAtLimit;
    });
    const run = (): Promise<RunResult> => project.prompt(id, { ...input, attended: true }, { signal });
    return session.showWhile(id, run).finally(stopFollowing);
  });
  const reason = toStopReason(session, result, ending);
  const revision = reason === "end_turn" && (await offerPlan(session, seen));
  return revision ? runPrompt(session, { text: `/approve --revision=${revision}`, attach: [] }) : reason;
}

/** The REPL's `!command` is not taken here, where a Markdown image begins the same way. */
function findSlash(text: string): SlashCommand | undefined {
  return text.trimStart().startsWith("/") ? parseSlash(text) : undefined;
}

async function resolveTask(session: AcpSession, text: string): Promise<Task | undefined> {
  const slash = findSlash(text);
  try {
    return slash && !(await isSentence(session.client, slash)) ? await runEditorCommand(session, slash) : { text };
  } catch (error) {
    if (!(error instanceof Problem) || session.signal.aborted) throw error;
    session.say(escapeMarkdown(error.message));
    return undefined;
  }
}

function toStopReason(session: AcpSession, result: RunResult, { lastStop, isAtLimit }: RunEnding): StopReason {
  const { status, error, denied } = result;
  if (status === "completed" || !error) return "end_turn";
  if (status === "interrupted") return "cancelled";
  if (lastStop === "refusal") return "refusal";
  if (status === "failed") throw new Problem(error);
  // A refused call already shows as failed.
  if (isAtLimit || denied.length === 0) session.warn(error);
  if (isAtLimit) return "max_turn_requests";
  return lastStop === "length" ? "max_tokens" : "end_turn";
}

/** Reads a prompt's blocks as words and attachments. What bmo cannot take is refused, and never dropped. */
async function readBlocks(blocks: ContentBlock[], project: Project): Promise<EditorPrompt> {
  const parts = await Promise.all(blocks.map((block) => readBlock(block, project)));
  const text = parts.reduce((all, { words }, index) => {
    const isParagraph = blocks[index]?.type === "text" && blocks[index - 1]?.type === "text";
    const touches = /\S/.test(all.slice(-1)) && /^\S/.test(words);
    return all + (touches ? (isParagraph ? "\n" : " ") : "") + words;
  }, "");
  if (!text.trim()) throw badParams("The prompt is empty. Send text, an image or a file.");
  const withheld = [...new Set(parts.flatMap((part) => part.withheld ?? []))];
  return { text, attach: parts.flatMap((part) => part.attach ?? []), withheld };
}

/** An editor may add a file unasked, so a secret one is only named. The model can still ask to view it. */
async function readBlock(block: ContentBlock, project: Project): Promise<PromptPart> {
  const part = toPart(block, project.cwd);
  const uri = block.type === "resource" ? block.resource.uri : "uri" in block && block.uri;
  if (!part.attach || !uri || !toLocalPath(uri)) return part;
  const isSecret = await project.isSecretFile(fileURLToPath(uri)).catch((error) => {
    throw error instanceof UsageProblem ? badParams(error.message) : error;
  });
  const name = nameResource(uri, project.cwd);
  return isSecret ? { words: `@${name}`, withheld: name } : part;
}

function toPart(block: ContentBlock, cwd: string): PromptPart {
  if (block.type === "text") return { words: block.text };
  if (block.type === "image") return { words: "[image]", attach: inlineAttachment("image", "image", block.data) };
  if (block.type === "resource_link") return readLink(block.uri, cwd);
  if (block.type !== "resource") throw badParams(`bmo cannot take ${block.type}. Send text, an image or a file.`);

  const { resource } = block;
  const name = nameResource(resource.uri, cwd);
  const words = `@${name}`;
  if ("text" in resource) {
    return { words, attach: inlineAttachment("text", name, Buffer.from(resource.text).toBase64()) };
  }
  if (resource.mimeType?.startsWith("image/")) return { words, attach: inlineAttachment("image", name, resource.blob) };
  throw badParams(`bmo cannot take ${name}, which is neither text nor an image.`);
}

function readLink(uri: string, cwd: string): PromptPart {
  const path = toLocalPath(uri);
  if (!path || !isWithin(cwd, path)) {
    throw badParams(`${shorten(uri, 200)} is not a file under ${cwd}. Send its text, or name it in the prompt.`);
  }
  const isFolder = statSync(path, { throwIfNoEntry: false })?.isDirectory();
  return { words: `@${nameResource(uri, cwd)}`, attach: isFolder ? undefined : path };
}

/** Gives the real path behind a URI, or undefined for what is not a local file. */
function toLocalPath(uri: string): string | undefined {
  try {
    return realPath(fileURLToPath(uri));
  } catch {
    return undefined;
  }
}

/** Names a resource for the model. A fragment gives the lines that were selected. */
function nameResource(uri: string, cwd: string): string {
  const path = toLocalPath(uri);
  return path ? displayPath(cwd, path) + new URL(uri).hash : shorten(uri, 200);
}
