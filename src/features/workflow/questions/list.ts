import * as v from "valibot";
import { type Operation, operation } from "../../../agent/index.ts";
import type { View } from "../../../core/events.ts";
import { shorten } from "../../../core/format.ts";

const ANSWERS_KEPT = 10;
const WIDTH = 200;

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
    "question.answered": (state, { id, choice, reason }) => settle(state, id, reason ? `${choice}: ${reason}` : choice),
    "question.replied": (state, { id, text }) => settle(state, id, text || "(declined)"),
    "question.missed": (state, { text }, { seq }) => keep(state, { id: `#${seq}`, text }, "(nobody was there)"),
    "run.ended": ({ open }) => open.splice(0),
  },
};

function settle(state: Questions, id: string, answer: string): void {
  const asked = state.open.find((each) => each.id === id);
  if (!asked) return;
  state.open = state.open.filter((each) => each !== asked);
  keep(state, asked, answer);
}

function keep(state: Questions, asked: Asked, answer: string): void {
  state.answered = [...state.answered, { ...asked, answer }].slice(-ANSWERS_KEPT);
}

export const listQuestions: Operation = operation({
  summary: "List the questions that wait for you, and your latest answers",
  input: v.object({}),
  names: { slash: "questions" },
  run: (_, { session }) => structuredClone(session.fold(questions)),
  render: ({ open, answered }) =>
    [
      ...answered.map(({ text, answer }) => `answered  ${oneLine(text)}\n          ${oneLine(answer)}`),
      ...open.map(({ text }) => `open      ${oneLine(text)}`),
    ].join("\n") || "Nothing has been asked.",
});

function oneLine(text: string): string {
  return shorten(text.replace(/\s+/g, " "), WIDTH);
}
