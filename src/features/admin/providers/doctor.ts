// The checks of `bmo doctor`. Each one that does not pass says how to mend what is wrong.
import { Database } from "bun:sqlite";
import { accessSync, constants, existsSync, readFileSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { version } from "../../../../package.json";
import type { AgentRuntime } from "../../../agent/index.ts";
import type { Environment } from "../../../config/dirs.ts";
import { getErrorMessage } from "../../../core/errors.ts";
import { formatSize } from "../../../core/format.ts";
import { probeModel } from "../../../providers/diagnostics.ts";
import { listProviderStatuses } from "../../../providers/status.ts";
import { isPriced, type ModelTarget, resolveFallbacks } from "../../../providers/target.ts";
import { StorageProblem } from "../../../store/database.ts";
import { tryChooseTarget } from "./status.ts";

interface Check {
  name: string;
  status: "ok" | "warn" | "fail";
  detail: string;
}

const ok = (name: string, detail: string): Check => ({ name, status: "ok", detail });
const warn = (name: string, detail: string): Check => ({ name, status: "warn", detail });
const fail = (name: string, detail: string): Check => ({ name, status: "fail", detail });

/** Runs every check. It changes nothing, and contacts nothing unless `online` is set. */
export async function runDoctor(agent: AgentRuntime, online: boolean, signal: AbortSignal): Promise<Check[]> {
  const { router, config, dirs, rules, mask } = agent;
  const { env } = agent.options;
  const { target, fault = "" } = tryChooseTarget(config.model, router.sources);
  const checks = [
    ok("bmo", `${version} on ${process.platform}-${process.arch}, in ${rules.root}`),
    checkFolder("data folder", dirs.data),
    checkFolder("cache folder", dirs.cache),
    checkDatabase(join(dirs.data, "bmo.db")),
    Bun.which("git", { PATH: env.PATH }) ? ok("git", "installed") : warn("git", "It is not on PATH. Install it."),
    ...checkNetwork(env),
    ...checkKeyFiles(agent),
    ...checkProviders(agent),
    ...(target ? checkModel(target, agent) : [fail("model", fault)]),
    ...(target && online ? [await checkAnswer(target, signal)] : []),
  ];
  return checks.map((check) => ({ ...check, detail: mask.text(check.detail) }));
}

function checkFolder(name: string, folder: string): Check {
  let nearest = folder;
  while (!existsSync(nearest)) nearest = dirname(nearest);
  try {
    if (!statSync(nearest).isDirectory()) return fail(name, `${nearest} is a file. Move it away.`);
    accessSync(nearest, constants.W_OK);
    return ok(name, folder);
  } catch {
    return fail(name, `${nearest} cannot be written. Correct its owner or mode.`);
  }
}

function checkDatabase(file: string): Check {
  if (!existsSync(file)) return ok("database", "none yet");
  try {
    using database = new Database(file, { readonly: true });
    database.run("PRAGMA busy_timeout = 5000");
    const [[verdict] = []] = database.query("PRAGMA quick_check(1)").values();
    if (verdict !== "ok") throw Object.assign(new Error(String(verdict)), { code: "SQLITE_CORRUPT" });
    return ok("database", `${file}, ${formatSize(statSync(file).size)}`);
  } catch (error) {
    return fail("database", new StorageProblem(file, error).message);
  }
}

function checkNetwork(env: Environment): Check[] {
  const proxies = ["https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY"].flatMap((name) => {
    const address = env[name]?.trim();
    if (!address) return [];
    // Only the host is shown, since the address may hold a password.
    const host = URL.parse(address.includes("://") ? address : `http://${address}`)?.host;
    return [host ? ok("proxy", `${name} is ${host}`) : fail("proxy", `${name} is not a URL. Correct or unset it.`)];
  });
  return env.NODE_EXTRA_CA_CERTS ? [...proxies, checkCertificates(env.NODE_EXTRA_CA_CERTS)] : proxies;
}

function checkCertificates(file: string): Check {
  const advice = "Set NODE_EXTRA_CA_CERTS to a PEM file.";
  try {
    const holdsOne = readFileSync(file, "latin1").includes("CERTIFICATE-----");
    return holdsOne ? ok("certificates", file) : fail("certificates", `${file} holds no certificate. ${advice}`);
  } catch {
    return fail("certificates", `${file} cannot be read. ${advice}`);
  }
}

function checkKeyFiles({ router }: AgentRuntime): Check[] {
  const { keys } = router.sources;
  const files = keys
    .list()
    .flatMap(({ provider, place }) => (place === "file" ? [keys.findKeyFile(provider, place)] : []));
  const exposed = files.filter((file) => process.platform !== "win32" && statSync(file).mode & 0o077);
  return exposed.map((file) => warn("stored key", `Others may read ${file}. Run chmod 600 on it.`));
}

function checkProviders({ router, config }: AgentRuntime): Check[] {
  const present = listProviderStatuses(router.sources, config.model).filter(({ status }) => status !== "absent");
  return present.map(({ id, status, detail }) => (status === "ready" ? ok : warn)(`provider ${id}`, detail));
}

function checkModel(target: ModelTarget, { router, config }: AgentRuntime): Check[] {
  const { name, info, provider } = target;
  const lacking = [
    ...(info.contextWindow || provider.vendor.windowPath ? [] : ["context_window"]),
    ...(isPriced(target) ? [] : ["input_price", "output_price"]),
  ];
  const table = `[providers.${provider.id}.models.${JSON.stringify(target.model)}]`;
  const fallbacks = resolveFallbacks(target, config.options.tpm_recovery, router.sources).filter(
    ({ excluded }) => !excluded,
  );
  return [
    lacking.length > 0 ? warn("model", `${name}. bmo lacks ${lacking.join(", ")}: see ${table}.`) : ok("model", name),
    ...fallbacks.map(({ name, fault }) => (fault ? warn("fallback", `${name}: ${fault}`) : ok("fallback", name))),
  ];
}

async function checkAnswer(target: ModelTarget, signal: AbortSignal): Promise<Check> {
  try {
    await probeModel(target, signal);
    return ok("request", `${target.name} answered`);
  } catch (error) {
    signal.throwIfAborted();
    return fail("request", getErrorMessage(error));
  }
}
