// Times every status that works on a session, through the compiled executable, on a session of 100,000 events.
import { Database } from "bun:sqlite";
import { openProject } from "../../src/app.ts";
import type { Session } from "../../src/core/events.ts";
import { formatTable } from "../../src/core/format.ts";
import { createMask } from "../../src/core/mask.ts";
import { text } from "../../src/core/message.ts";
import { Log } from "../../src/store/log.ts";
import { DONE, setUp, type User } from "../../test/support/bmo.ts";
import { medianOf } from "./rig/trial.ts";

const EVENTS = 100_000;
const STEPS_A_RUN = 40;
const REPEATS = 5;
const MODEL = "fake/model";
const OUTPUT = "A line of an ordinary length, from a command or a file.\n".repeat(10);
const usage = { input_tokens: 200, output_tokens: 50, cache_read_tokens: 9000, cache_write_tokens: 0 };

function logStep(session: Session, step: number): void {
  const callId = `call_${session.lastSeq}`;
  const subject = `npm test -- part${step}`;
  const call = {
    type: "tool_call" as const,
    id: callId,
    name: "bash",
    arguments: JSON.stringify({ command: subject }),
  };
  const message = { role: "assistant" as const, origin: MODEL, content: [text("Checking."), call] };
  const decision = { action: `run ${subject}`, allowed: step > 0, by: "policy" as const, rule: "-y" };
  session.append("context.checked", { model: MODEL, weight: 9000, tokens: 9000, threshold: null });
  session.append("model.replied", { message, stop: "end", usage, costUsd: 0.01, durationMs: 900 });
  session.append("call.started", { callId, tool: "bash", subject });
  session.append("permission.decided", { callId, tool: "bash", decisions: [decision] });
  session.append("call.finished", { callId, content: [text(`${OUTPUT}[Exit code 0.]`)], isError: false });
}

function logHistory(user: User): string {
  const log = new Log(user.data, createMask([]));
  const session = log.create(user.cwd);
  session.touch("A long session");
  session.atomically(() => {
    while (session.lastSeq < EVENTS) {
      session.beginRun();
      session.append("run.started", { model: MODEL, modelWasNamed: false, agent: "coder", mode: "code" });
      session.append("user.prompted", { content: [text("Make the next part pass.")] });
      for (let step = 0; step < STEPS_A_RUN; step++) logStep(session, step);
      session.append("context.compacted", {
        cause: "budget",
        steps: [],
        tokensBefore: 9,
        tokensAfter: 1,
        messages: [],
      });
      session.append("run.ended", { status: "completed" });
    }
  });
  log.close();
  return log.file;
}

async function time(user: User, args: string[]): Promise<number> {
  const startedAt = performance.now();
  const { code, stderr } = await user.bmo(...args);
  if (code !== 0) throw new Error(`bmo ${args.join(" ")} exited with ${code}: ${stderr}`);
  return Math.round(performance.now() - startedAt);
}

using user = setUp([DONE]);
using database = new Database(logHistory(user));
// A real session grows by runs of the executable, which stores its folds as it goes.
const { session_id } = await user.run("-c");
database.run("CREATE TEMP TABLE left_by_run AS SELECT * FROM folds");

const statuses = openProject({ folder: user.cwd, env: user.env })
  .operations.filter(({ isStatus, onSession, names }) => isStatus && onSession && names.cli)
  .map(({ names }) => `${names.cli?.replace(/ [<[].*/, "")} --session ${session_id}`);

const rows = [["milliseconds, with start-up", "first", "later", "no folds stored"]];
for (const command of [...statuses, "audit --from 9000", "audit --refused", "config show-journal", "incident"]) {
  const args = command.split(" ");
  database.run("DELETE FROM folds; INSERT INTO folds SELECT * FROM left_by_run");
  const first = await time(user, args);
  const later = await medianOf(REPEATS, () => time(user, args));
  database.run("DELETE FROM folds");
  const times = [first, later, await time(user, args)];
  rows.push([command.replace(/ --session.*/, ""), ...times.map(String)]);
}
console.log(formatTable(rows));
