// Runs `bun <arguments>` in this checkout after setting it up. It is plain JavaScript because it must start under
// either Node or Bun, before any dependency exists.
import { spawn, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

const repository = join(dirname(fileURLToPath(import.meta.url)), "..");
const toolchain = join(repository, ".toolchain");
const manifest = JSON.parse(readFileSync(join(repository, "package.json"), "utf8"));
const neededVersion = manifest.engines.bun.replace(">=", "");

/** @param {string} bun @returns {boolean} */
function isRecentEnough(bun) {
  const version = spawnSync(bun, ["--version"], { encoding: "utf8" }).stdout?.trim() ?? "";
  return version.localeCompare(neededVersion, "en", { numeric: true }) >= 0;
}

/** @param {string} program @param {string[]} args @param {string} cwd @returns {void} */
function setUp(program, args, cwd) {
  const shell = program === "npm" && process.platform === "win32";
  const { status } = spawnSync(program, args, { cwd, shell, stdio: ["ignore", 2, 2] });
  if (status === 0) return;
  console.error(`Set-up failed at: ${program} ${args.join(" ")}`);
  process.exit(1);
}

/** The machine's own Bun if it will do, and otherwise one installed into `.toolchain`. @returns {string} */
function findBun() {
  const installed = join(toolchain, "node_modules", "bun", "bin", "bun.exe");
  const found = [process.versions.bun ? process.execPath : "bun", installed].find(isRecentEnough);
  if (found) return found;

  console.error(`Installing Bun ${neededVersion} into .toolchain`);
  mkdirSync(toolchain, { recursive: true });
  const wanted = { dependencies: { bun: neededVersion }, allowScripts: { bun: true }, trustedDependencies: ["bun"] };
  writeFileSync(join(toolchain, "package.json"), JSON.stringify(wanted));
  setUp(process.versions.bun ? process.execPath : "npm", ["install"], toolchain);
  return installed;
}

/** @param {string} bun @returns {void} */
function installDependencies(bun) {
  const lock = readFileSync(join(repository, "bun.lock"), "utf8");
  const stamp = join(repository, "node_modules", ".installed-lock");
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === lock) return;
  setUp(bun, ["install", "--frozen-lockfile"], repository);
  writeFileSync(stamp, lock);
}

const bun = findBun();
installDependencies(bun);

const child = spawn(bun, process.argv.slice(2), { cwd: repository, stdio: "inherit" });
process.on("SIGINT", () => {});
process.on("SIGTERM", () => child.kill("SIGTERM"));
child.on("exit", (code) => process.exit(code ?? 1));
