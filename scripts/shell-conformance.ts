import { parseArgs } from "node:util";
import { binary, compileIfStale } from "./binary.ts";
import { failuresOf, readCases } from "./shell-cases.ts";

const { values, positionals } = parseArgs({ allowPositionals: true, options: { verbose: { type: "boolean" } } });
const [path] = positionals;
if (!path) {
  console.error("Usage: bun scripts/shell-conformance.ts CASES.jsonl [--verbose]");
  console.error("Each line of the file is {id, script, stdout, exit}.");
  process.exit(2);
}

compileIfStale({ quickly: true });
const cases = readCases(path);
const { BMO_SHELL_IO = "" } = process.env;
const failures = await failuresOf([binary, "shell"], cases, BMO_SHELL_IO ? { BMO_SHELL_IO } : {});
for (const { id, script, stdout, exit, observed } of failures) {
  console.log(`FAIL ${id}`);
  if (values.verbose)
    console.log(`${script}\nexpected ${JSON.stringify({ stdout, exit })}\nobserved ${JSON.stringify(observed)}\n`);
}
const passed = cases.length - failures.length;
console.log(`${passed} of ${cases.length} pass (${((100 * passed) / cases.length).toFixed(1)}%)`);
