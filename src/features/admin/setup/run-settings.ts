import * as v from "valibot";
import { type Operation, operation } from "../../../agent/index.ts";
import { oneOf } from "../../../config/fields.ts";
import { MODES, type Mode } from "../../../core/events.ts";
import { formatTable } from "../../../core/format.ts";
import { EFFORTS, type Effort } from "../../../core/model.ts";

interface Dial<Word extends string> {
  setting: "mode" | "effort";
  argument: string;
  summary: string;
  words: readonly Word[];
  hints: Record<Word, string>;
}

/** The slash command for a run setting that is one of a few words. */
function dialOperation<Word extends string>({ setting, argument, summary, words, hints }: Dial<Word>): Operation {
  const listing = formatTable(words.map((word) => [word, hints[word]]));
  return operation({
    summary,
    input: v.object({ [argument]: v.optional(oneOf(words)) }),
    names: { slash: `${setting} [${argument}]` },
    id: setting,
    run: (input) => ({ chosen: input[argument] }),
    choices: async () => words.map((value) => ({ value, hint: hints[value] })),
    sets: ({ chosen }) => (chosen ? { [setting]: chosen } : {}),
    render: ({ chosen }) => (chosen ? `The ${setting} is now ${chosen}: ${hints[chosen]}.` : listing),
  });
}

export const modeOperation: Operation = dialOperation<Mode>({
  setting: "mode",
  argument: "name",
  summary: "Switch between coding, planning and chatting",
  words: MODES,
  hints: { code: "reads, edits and runs", plan: "plans, and changes nothing", chat: "talks, and changes nothing" },
});

export const effortOperation: Operation = dialOperation<Effort>({
  setting: "effort",
  argument: "level",
  summary: "Set how hard the model thinks",
  words: EFFORTS,
  hints: {
    low: "quickest and cheapest",
    medium: "for everyday work",
    high: "for hard problems",
    xhigh: "for long, hard tasks",
    max: "slowest and dearest",
  },
});
