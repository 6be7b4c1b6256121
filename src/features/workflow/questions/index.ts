// The model asks the user with `ask_question`, and `/questions` lists those questions along with approval requests.
import * as v from "valibot";
import { askQuestion, defineFeature, findRootRun, operation } from "../../../agent/index.ts";
import { nonEmptyText } from "../../../config/fields.ts";
import type { View } from "../../../core/events.ts";
import { shorten } from "../../../core/format.ts";
import { newId } from "../../../core/hash.ts";

const ANSWERS_KEPT = 10;
const WIDTH = 200;
const DECIDE = "Decide for yourself, and say in your answer what you assumed.";

interface Asked {
  id: string;
  text: string;
}

interface Questions {
  open: Asked[];
  answered: (Asked & { answer: string })[];
}

const questions: View<Questions> = {
  name: "questions",
  initial: () => ({ open: [], answered: [] }),
  on: {
    "question.asked": ({ open }, { id, parts }) =>
      open.push({ id, text: `Allow: ${parts.map((part) => part.action).join("; ")}?` }),
    "question.posed": ({ open }, { id, text }) => open.push({ id, text }),
    "question.answered": (state, { id, choice, reason }) =>
      closeQuestion(state, id, reason ? `${choice}: ${reason}` : choice),
    "question.replied": (state, { id, text }) => closeQuestion(state, id, text || "(declined)"),
    "question.missed": (state, { text }, { seq }) => addAnswer(state, { id: `#${seq}`, text }, "(nobody was there)"),
    "run.ended": ({ open }) => open.splice(0),
  },
};

const askTool = operation({
  summary: "Ask the user about a choice that only they can make, and wait for the answer. options are suggestions.",
  input: v.object({
    question: v.pipe(nonEmptyText, v.maxLength(4000)),
    options: v.optional(v.pipe(v.array(v.pipe(nonEmptyText, v.maxLength(400))), v.maxLength(12))),
  }),
  names: { tool: "ask_question" },
  kind: "ask",
  listing: "indexed",
  whyUnavailable: ({ isAttended }) => (isAttended ? undefined : "Nobody is here to answer."),
  subject: (input) => input.question,
  run: async ({ question, options = [] }, { id, run }) => {
    const asked = { text: question, options };
    if (run?.isAttended) return { answer: await askQuestion(run, { id: newId("ask"), callId: id, ...asked }) };
    if (run) findRootRun(run).session.append("question.missed", asked);
    return { answer: null };
  },
  render({ answer }) {
    if (answer === null) return `Nobody is here to answer. ${DECIDE}`;
    return answer ? `The user answered: ${answer}` : `The user chose not to answer. ${DECIDE}`;
  },
});

const listOperation = operation({
  summary: "List the questions that wait for you, and your latest answers",
  input: v.object({}),
  names: { slash: "questions" },
  run: (_, { session }) => structuredClone(session.fold(questions)),
  render: ({ open, answered }) =>
    [
      ...answered.map(({ text, answer }) => `answered  ${toOneLine(text)}\n          ${toOneLine(answer)}`),
      ...open.map(({ text }) => `open      ${toOneLine(text)}`),
    ].join("\n") || "Nothing has been asked.",
});

export const questionsFeature = defineFeature({
  name: "questions",
  scope: "tree",
  create: () => ({ operations: [askTool, listOperation] }),
});

function closeQuestion(state: Questions, id: string, answer: string): void {
  const asked = state.open.find((each) => each.id === id);
  if (!asked) return;
  state.open = state.open.filter((each) => each !== asked);
  addAnswer(state, asked, answer);
}

function addAnswer(state: Questions, asked: Asked, answer: string): void {
  state.answered = [...state.answered, { ...asked, answer }].slice(-ANSWERS_KEPT);
}

function toOneLine(text: string): string {
  return shorten(text.replace(/\s+/g, " "), WIDTH);
}
