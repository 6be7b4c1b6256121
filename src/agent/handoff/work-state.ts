// The view that a handoff is made from: what the user asked and decided, what changed, and what passed or failed.
import type { Events, Todo, View } from "../../core/events.ts";
import { type FileState, isAboutContent, isSameState } from "../../core/file-state.ts";
import { excerpt, excerptLine, shorten } from "../../core/format.ts";
import { getText, getToolCalls } from "../../core/message.ts";
import { formatActions } from "../questions.ts";

const MOST = { words: 8, decisions: 10, checks: 6, failures: 3 };
const FAILURE_TAIL = 400;
const LONGEST_SUBJECT = 1000;

export interface CheckOutcome {
  command: string;
  outcome: "passed" | "failed" | "waived";
}

/** The user said this in the sessions that this one was handed over from. It is one list, however many they were. */
export interface InheritedPrompts {
  /** This is the last of those sessions. */
  session_id: string;
  goal: string;
  later_words: string[];
  /** This many of those prompts did not fit. */
  omitted: number;
}

declare module "../../core/events.ts" {
  interface Events {
    /** This session goes on from a predecessor's handoff. */
    "story.inherited": {
      said: InheritedPrompts;
      decisions: { question: string; answer: string }[];
      files: string[];
      filesOmitted: number;
      checks: CheckOutcome[];
      failures: { call: string; output: string }[];
      lastAnswer: string | null;
    };
  }
}

export interface WorkState {
  inherited: InheritedPrompts | null;
  goal: string | null;
  laterWords: string[];
  laterCount: number;
  /** Each map and set is in the order of last mention. */
  decisions: Map<string, { question: string; answer: string }>;
  /** These files are not as they were found. */
  files: Set<string>;
  filesOmitted: number;
  /** This has how each file was found, where that is known. */
  originals: Map<string, FileState | undefined>;
  /** Checks and failures are many and soon forgotten, so their texts are tidied only when they are shown. */
  checks: Map<string, CheckOutcome>;
  /** These calls have not succeeded since they failed. Each has the end of what it said. */
  failures: Map<string, string>;
  todos: Todo[];
  lastAnswer: string | null;
  asked: Map<string, string>;
  calls: Map<string, { tool: string; subject: string }>;
}

export const workState: View<WorkState> = {
  name: "workState",
  initial: () => ({
    inherited: null,
    goal: null,
    laterWords: [],
    laterCount: 0,
    decisions: new Map(),
    files: new Set(),
    filesOmitted: 0,
    originals: new Map(),
    checks: new Map(),
    failures: new Map(),
    todos: [],
    lastAnswer: null,
    asked: new Map(),
    calls: new Map(),
  }),
  on: {
    "story.inherited": inherit,
    "user.prompted": (state, { content }) => hear(state, getText({ content: content.slice(0, 1) })),
    "model.replied": (state, { message }) => {
      if (getToolCalls(message).length === 0) state.lastAnswer = excerpt(getText(message), 2000) || state.lastAnswer;
    },
    "question.asked": ({ asked }, question) => asked.set(question.id, `Allow ${formatActions(question)}?`),
    "question.posed": ({ asked }, { id, text }) => asked.set(id, text),
    "question.answered": (state, { id, choice, reason }) => {
      // A yes to an approval binds no successor, and many of them would crowd out what does.
      if (choice === "no") decide(state, id, reason ? `No: ${reason}` : "No.");
    },
    "question.replied": (state, { id, text }) => decide(state, id, text || "(declined to answer)"),
    "files.changed": noteChanges,
    "todos.set": (state, { todos }) => Object.assign(state, { todos }),
    "call.started": ({ calls }, { callId, tool, subject }) => calls.set(callId, { tool, subject }),
    "call.finished": finish,
    "obligation.marked": (state, { check, status }) => noteCheck(state, check, status),
    "run.ended": ({ asked }) => asked.clear(),
  },
};

function inherit(state: WorkState, handed: Events["story.inherited"]): void {
  state.inherited = handed.said;
  state.decisions = new Map(handed.decisions.map((decision) => [decision.question, decision]));
  state.files = new Set(handed.files);
  state.filesOmitted = handed.filesOmitted;
  state.originals = new Map(handed.files.map((path) => [path, undefined]));
  state.checks = new Map(handed.checks.map((check) => [check.command, check]));
  state.failures = new Map(handed.failures.map(({ call, output }) => [call, output]));
  state.lastAnswer = handed.lastAnswer;
}

function noteChanges(
  { files, originals }: WorkState,
  { changes, uncovered = [], reverts }: Events["files.changed"],
): void {
  for (const { path, before, after } of changes.filter(isAboutContent)) {
    // An undo may also take back a change that was never known to be this session's.
    if (reverts && !originals.has(path)) continue;
    const original = originals.getOrInsert(path, before);
    files.delete(path);
    if (original === undefined || !isSameState(original, after)) files.add(path);
  }
  for (const path of uncovered) {
    originals.getOrInsert(path, undefined);
    files.delete(path);
    files.add(path);
  }
}

function hear(state: WorkState, words: string): void {
  if (state.goal === null) {
    state.goal = excerpt(words, 4000);
    return;
  }
  state.laterWords = [...state.laterWords, excerpt(words, 800)].slice(-MOST.words);
  state.laterCount++;
}

function decide({ asked, decisions }: WorkState, id: string, answer: string): void {
  const question = excerptLine(asked.get(id) ?? "", 200);
  keepLatest(decisions, question, { question, answer: excerptLine(answer, 300) }, MOST.decisions);
}

function finish(state: WorkState, result: Events["call.finished"]): void {
  const call = state.calls.get(result.callId);
  if (!call) return;
  state.calls.delete(result.callId);
  const name = `${call.tool} ${shorten(call.subject, LONGEST_SUBJECT)}`;
  const tail = getText(result).slice(-FAILURE_TAIL).toWellFormed();
  const hasFailed = result.isError || result.details?.failures !== undefined;
  if (!hasFailed && result.details?.isCutShort) return;
  if (hasFailed) keepLatest(state.failures, name, tail, MOST.failures);
  else state.failures.delete(name);
  // A command that was refused, or that goes on as a job, has no exit code and so is no check.
  if (result.details?.exitCode !== undefined) noteCheck(state, call.subject, hasFailed ? "failed" : "passed");
}

function noteCheck({ checks, failures }: WorkState, script: string, outcome: CheckOutcome["outcome"]): void {
  const command = shorten(script, LONGEST_SUBJECT);
  keepLatest(checks, command, { command, outcome }, MOST.checks);
  if (outcome === "passed") failures.delete(`bash ${command}`);
}

function keepLatest<Value>(kept: Map<string, Value>, key: string, value: Value, most: number): void {
  kept.delete(key);
  kept.set(key, value);
  if (kept.size > most) kept.delete(kept.keys().next().value as string);
}
