import { Database } from "bun:sqlite";
import { createMask } from "../../../../src/core/mask.ts";
import { Log } from "../../../../src/store/log.ts";
import type { User } from "../../../support/bmo.ts";

/** An event's type and data, and how many milliseconds after the one before it happens. */
export type Happening = [type: string, data: object, delayMs?: number];

const model = "fake/model";

/** Stores a session of one run, without the time that it would take. */
export function recordRun(user: Pick<User, "data" | "cwd">, happenings: Happening[]): void {
  const log = new Log(user.data, createMask([]));
  const session = log.create(user.cwd);
  session.touch();
  log.close();
  using database = new Database(log.file);
  const insert = database.query("INSERT INTO events VALUES (?, ?, 'run_0123456789ab', ?, ?, ?)");
  const started: Happening = ["run.started", { model, modelWasNamed: false, agent: "coder", mode: "code" }];
  let time = Date.UTC(2026, 0, 1);
  database.transaction(() => {
    for (const [index, [type, data, delayMs = 0]] of [started, ...happenings].entries()) {
      time += delayMs;
      insert.run(session.id, index + 1, time, type, JSON.stringify(data));
    }
  })();
}

/** Six events a step: two seconds of the model, and one of a command. */
export function workOf(steps: number): Happening[] {
  const work = Array.from({ length: steps }, (_, step): Happening[] => {
    const callId = `call_${step}`;
    const command = `npm test -- part-${step}`;
    const content = [
      { type: "text", text: "The last part passes, so I will run the tests of the next one." },
      { type: "tool_call", id: callId, name: "bash", arguments: JSON.stringify({ command }) },
    ];
    const usage = {
      input_tokens: 400,
      output_tokens: 90,
      cache_read_tokens: (step % 300) * 400,
      cache_write_tokens: 0,
    };
    const message = { role: "assistant", origin: model, content };
    const decisions = [{ action: `run ${command}`, allowed: true, by: "policy", rule: "--auto-approve" }];
    return [
      ["context.checked", { model, weight: 1000, tokens: 1000, threshold: null }],
      ["model.asked", { model, providerType: "anthropic", sessionId: "ses_0123456789ab", quirks: [], checksum: "0" }],
      ["model.replied", { message, stop: "end", usage, costUsd: 0.01, durationMs: 2000 }, 2000],
      ["call.started", { callId, tool: "bash", subject: command }],
      ["permission.decided", { callId, tool: "bash", decisions }],
      [
        "call.finished",
        { callId, content: [{ type: "text", text: "ok - a test\n".repeat(40) }], isError: false },
        1000,
      ],
    ];
  });
  const prompt = { content: [{ type: "text", text: "Make every test pass" }] };
  return [["user.prompted", prompt], ...work.flat(), ["run.ended", { status: "completed" }]];
}
