// A model that keeps repeating one failing call is told so, and then stopped.
import { defineFeature, readArguments } from "../../../agent/index.ts";
import { Refusal } from "../../../core/errors.ts";
import type { View } from "../../../core/events.ts";
import { shorten } from "../../../core/format.ts";
import { sha256 } from "../../../core/hash.ts";
import { getToolCalls } from "../../../core/message.ts";

const TELL_AT = 3;
const STOP_AT = 5;

interface Streak {
  /** This identifies the calls of the latest reply. */
  signature: string;
  label: string;
  /** This many replies in a row have made just those calls, without one success. */
  length: number;
}

const streak: View<Streak> = {
  name: "streak",
  initial: () => ({ signature: "", label: "", length: 0 }),
  on: {
    "user.prompted": (state) => Object.assign(state, { length: 0 }),
    "model.replied": (state, { message }) => {
      const calls = getToolCalls(message);
      const sorted = calls.map(
        (call) => `${call.name} ${JSON.stringify(Object.entries(readArguments(call.arguments)).sort())}`,
      );
      const signature = sha256(sorted.join("\n"));
      const length = calls.length > 0 && signature === state.signature ? state.length + 1 : Math.min(calls.length, 1);
      const label = shorten(calls.map((call) => `${call.name} ${call.arguments}`).join(", "), 120);
      Object.assign(state, { signature, length, label });
    },
    "call.finished": (state, { isError }) => isError || Object.assign(state, { length: 0 }),
  },
};

export const repetitionFeature = defineFeature({
  name: "repetition",
  scope: "tree",
  create: () => ({
    async beforeRequest({ session }) {
      const { length, label } = session.fold(streak);
      if (length >= STOP_AT) {
        throw new Refusal(`The model made the same failing call ${length} times: ${label}. Give it a hint, with -c.`);
      }
      if (length !== TELL_AT) return;
      const advice = "Read the error and do something different, or stop and report. Repeating it will end the run.";
      session.append("note.added", { text: `You have made the same failing call ${length} times. ${advice}` });
    },
  }),
});
