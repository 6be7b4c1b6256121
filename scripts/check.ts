import { repository } from "./binary.ts";

const checks = [["biome", "check", "--error-on-warnings"], ["tsc"]];

for (const check of checks) {
  const { success } = Bun.spawnSync([process.execPath, "--bun", "run", ...check], {
    cwd: repository,
    stdio: ["ignore", "inherit", "inherit"],
  });
  if (!success) process.exitCode = 1;
}
