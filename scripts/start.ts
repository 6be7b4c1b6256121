import { binary, compileIfStale } from "./binary.ts";

compileIfStale();

// Ctrl+C reaches the whole foreground group, and bmo decides what it means.
process.on("SIGINT", () => {});
const bmo = Bun.spawn([binary, ...process.argv.slice(2)], { stdio: ["inherit", "inherit", "inherit"] });
process.on("SIGTERM", () => bmo.kill("SIGTERM"));
process.exit(await bmo.exited);
