// Compiles once, and then runs the test files side by side: most of their time is spent waiting.
import { compileIfStale } from "./binary.ts";

// The whole suite runs on the form that is released.
compileIfStale({ quickly: process.argv.length > 2 });
const command = [process.execPath, "test", "--timeout=60000", "--parallel=3", ...process.argv.slice(2)];
const tests = Bun.spawn(command, { stdio: ["inherit", "inherit", "inherit"] });
process.on("SIGTERM", () => tests.kill("SIGTERM"));
process.exit(await tests.exited);
