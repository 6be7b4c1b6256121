import * as v from "valibot";
import { askQuestion, defineFeature, type Feature, findRootRun, operation } from "../../../agent/index.ts";
import { nonEmptyText } from "../../../config/fields.ts";
import { newId } from "../../../core/hash.ts";
import { listQuestions } from "./list.ts";

const DECIDE = "Decide for yourself, and say in your answer what you assumed.";

const askTool = operation({
  summary: "Ask the user about a choice that only they can make, and wait for the answer. options are suggestions.",
  input: v.object({
    question: v.pipe(nonEmptyText, v.maxLength(4000)),
    options: v.optional(v.pipe(v.array(v.pipe(nonEmptyText, v.maxLength(400))), v.maxLength(12))),
  }),
  names: { tool: "ask_question" },
  kind: "ask",
  listing: "indexed",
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

export const questionsFeature = defineFeature({
  name: "questions",
  scope: "tree",
  create,
});

function create(): Feature {
  return { operations: [askTool, listQuestions] };
}
