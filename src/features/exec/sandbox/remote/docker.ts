// The `docker` back end, which runs bmo's own executable in a Docker or Podman container.
import { Problem } from "../../../../core/errors.ts";
import { newId } from "../../../../core/hash.ts";
import type { Backend, SandboxContext } from "../backend.ts";
import { findTrustedProgram, resolveWritablePaths, runLauncher } from "../launcher.ts";
import { connectRemote, getOwnExecutable, type Remote } from "./connection.ts";
import { FILES_CHILD_ROLE } from "./role.ts";

const [BMO_INSIDE, CACHE_INSIDE] = ["/.bmo/bmo", "/.bmo/cache"];

interface Engine {
  program: string;
  /** These options make files belong to the user, or exist only in this engine. */
  options: string[];
}

/** Starts one container for as long as bmo runs. Its first process serves files, and ends when bmo's pipe closes. */
export async function startDocker(context: SandboxContext, signal: AbortSignal): Promise<Backend> {
  const { settings, rules, commandEnv: env } = context;
  const { image, network } = settings;
  if (!image) throw new Problem('No image is set. Set options.sandbox.image, for instance to "debian:stable".');
  if (process.platform !== "linux") {
    throw new Problem("It runs bmo's own executable in the container, which must be a Linux one. Use the os sandbox.");
  }
  const { program, options } = await findEngine(context, signal);
  const inspection = await runLauncher([program, "image", "inspect", "--format={{.Id}}", "--", image], { env, signal });
  if (!inspection.ok) {
    throw new Problem(`${inspection.errorText}\nbmo never pulls an image. Get it with \`${program} pull ${image}\`.`);
  }

  const name = newId("bmo");
  const shared = [rules.root, ...resolveWritablePaths(context)];
  const run = [
    ...["run", "--rm", "--interactive", "--pull=never", "--log-driver=none", `--name=${name}`, ...options],
    ...["--security-opt=no-new-privileges", "--security-opt=label=disable", ...(network ? [] : ["--network=none"])],
    ...shared.map((path) => formatMount(path, path)),
    ...[`${formatMount(getOwnExecutable(), BMO_INSIDE)},readonly`, `--tmpfs=${CACHE_INSIDE}:exec,mode=1777`],
    ...[...settings.extra_args, `--entrypoint=${BMO_INSIDE}`],
  ];
  const remote: Remote = {
    program,
    location:
      `in a container of the image ${image}, ${network ? "with" : "without"} network. ` +
      `Only ${shared.join(", ")} is shared with the user's machine; all else is lost when bmo ends.`,
    filesCommand: [program, ...run, "--", image, FILES_CHILD_ROLE, CACHE_INSIDE],
    bmoCommand: [program, "exec", "--interactive", name, BMO_INSIDE],
    getAdvice: (errorText) =>
      errorText.includes(BMO_INSIDE)
        ? `${image} cannot run bmo. Use a ${process.arch} Linux image with glibc, such as Debian; not Alpine or scratch.`
        : `Check options.sandbox.extra_args, and that \`${program} run\` works with ${image}.`,
    cleanUpAfterKill: () => runLauncher([program, "rm", "--force", name], { env }),
  };
  return connectRemote(remote, context, signal);
}

/** Formats a bind mount's option, which is a line of CSV. */
function formatMount(source: string, target: string): string {
  const field = (text: string): string => `"${text.replaceAll('"', '""')}"`;
  return `--mount=type=bind,${field(`source=${source}`)},${field(`target=${target}`)}`;
}

/** Finds the first engine that is installed and answers, since Docker's client is often there without one. */
async function findEngine(context: SandboxContext, signal: AbortSignal): Promise<Engine> {
  const { settings, commandEnv: env } = context;
  const names = settings.engine ? [settings.engine] : ["docker", "podman"];
  const errorTexts: string[] = [];
  for (const program of names.flatMap((name) => findTrustedProgram(name, context) ?? [])) {
    const version = await runLauncher([program, "--version"], { env, signal });
    if (/podman/i.test(version.output)) return { program, options: buildPodmanOptions() };
    const info = await runLauncher([program, "info", "--format={{.SecurityOptions}}"], { env, signal });
    if (info.ok) return { program, options: [`--user=${info.output.includes("rootless") ? "0:0" : formatOwnIds()}`] };
    errorTexts.push(info.errorText);
  }
  if (errorTexts.length > 0) throw new Problem(`${errorTexts.join("\n")}\nStart Docker's engine, or use Podman.`);
  throw new Problem(`There is no ${names.join(" or ")} on PATH. Install it, as with \`apt install podman\`.`);
}

/** Podman would hand the container this machine's proxy variables, with any password in them. */
function buildPodmanOptions(): string[] {
  return ["--http-proxy=false", `--user=${formatOwnIds()}`, ...(process.getuid?.() === 0 ? [] : ["--userns=keep-id"])];
}

function formatOwnIds(): string {
  return `${process.getuid?.()}:${process.getgid?.()}`;
}
