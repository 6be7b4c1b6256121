// Gives the tasks in scripts/eval to the compiled executable and a model from the user's config. See docs/eval.md.
import { EXIT, getErrorMessage, Problem } from "../src/core/errors.ts";
import { plural } from "../src/core/format.ts";
import { createInterruptSignal } from "../src/frontends/terminal/launch.ts";
import { printError, toPrintable } from "../src/frontends/terminal/output.ts";
import { compileIfStale } from "./binary.ts";
import { type Options, parseOptions, USAGE } from "./eval/options.ts";
import { type Attempt, outcomeWords, renderReport, reportOf } from "./eval/report.ts";
import { Runner } from "./eval/runner.ts";
import { loadTasks } from "./eval/task.ts";

/** After this many in a row, the provider is down or the key is wrong, and the rest would fail too. */
const MOST_PROVIDER_FAILURES = 3;

const args = process.argv.slice(2);
const signal = createInterruptSignal();
const progress = (line: string): void => void process.stderr.write(`${line}\n`);

async function attemptAll(options: Options, attempts: Attempt[]): Promise<void> {
  const { tasks, repeats, sandbox, max_cost } = options;
  const planned = tasks.length * repeats;
  using runner = new Runner(options, signal);
  progress(`Proving ${plural(tasks.length, "task")} under --sandbox ${sandbox}.`);
  for (const task of tasks) await runner.prepare(task);

  const budget = max_cost === null ? "no limit on cost" : `a limit of $${max_cost} each`;
  progress(`Making ${plural(planned, "attempt")}, with ${budget}.`);
  let providerFailures = 0;
  for (let repeat = 1; repeat <= repeats; repeat++) {
    for (const task of tasks) {
      if (providerFailures === MOST_PROVIDER_FAILURES) {
        throw new Problem(`The provider failed ${providerFailures} times in a row. Try \`bmo doctor --online\`.`);
      }
      const attempt = await runner.attempt(task, repeat);
      attempts.push(attempt);
      progress(`${attempts.length}/${planned} ${task.name}: ${outcomeWords(attempt)}`);
      providerFailures = attempt.outcome === "provider_failed" ? providerFailures + 1 : 0;
    }
  }
}

async function evaluate(options: Options): Promise<number> {
  compileIfStale({ quickly: true });
  const attempts: Attempt[] = [];
  try {
    await attemptAll(options, attempts);
    return attempts.some(({ outcome }) => outcome === "provider_failed") ? EXIT.failed : EXIT.completed;
  } finally {
    // What has been paid for is reported, however the rest ended.
    const report = reportOf(attempts, options);
    const output = options.format === "json" ? JSON.stringify(report) : toPrintable(renderReport(report));
    if (attempts.length > 0) console.log(output);
  }
}

try {
  if (args.includes("--help") || args.includes("-h")) console.log(USAGE);
  else process.exitCode = await evaluate(parseOptions(args, loadTasks()));
} catch (error) {
  printError(signal.aborted ? "The evaluation was interrupted." : getErrorMessage(error));
  process.exitCode = signal.aborted ? EXIT.interrupted : error instanceof Problem ? error.exitCode : EXIT.failed;
}
