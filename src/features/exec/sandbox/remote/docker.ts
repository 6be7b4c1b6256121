import { Problem } from "../../../../core/errors.ts";
import { newId } from "../../../../core/hash.ts";
import type { Backend, SandboxParts } from "../backend.ts";
import { ask, findProgram, writablePaths } from "../launching.ts";
import { connect, ownExecutable, type Remote } from "./remote.ts";
import { FILES_CHILD_ROLE } from "./role.ts";

const [BMO_INSIDE, CACHE_INSIDE] = ["/.bmo/bmo", "/.bmo/cache"];

interface Engine {
  program: string;
  /** The options that make files belong to the user, and others that only this engine has. */
  options: string[];
}

/** One container for as long as bmo runs. Its first process serves files, and takes it down when bmo's pipe closes. */
export async function startDocker(parts: SandboxParts, signal: AbortSignal): Promise<Backend> {
  const { settings, rules, env } = parts;
  const { image, network } = settings;
  if (!image) throw new Problem('No image is set. Set options.sandbox.image, for instance to "debian:stable".');
  if (process.platform !== "linux") {
    throw new Problem("It runs bmo's own executable in the container, which must be a Linux one. Use the os sandbox.");
  }
  const { program, options } = await findEngine(parts, signal);
  const inspection = await ask([program, "image", "inspect", "--format={{.Id}}", "--", image], { env, signal });
  if (!inspection.ok) {
    throw new Problem(`${inspection.complaint}\nbmo never pulls an image. Get it with \`${program} pull ${image}\`.`);
  }

  const name = newId("bmo");
  const shared = [rules.root, ...writablePaths(parts)];
  const run = [
    ...["run", "--rm", "--interactive", "--pull=never", "--log-driver=none", `--name=${name}`, ...options],
    ...["--security-opt=no-new-privileges", "--security-opt=label=disable", ...(network ? [] : ["--network=none"])],
    ...shared.map((path) => mount(path, path)),
    ...[`${mount(ownExecutable(), BMO_INSIDE)},readonly`, `--tmpfs=${CACHE_INSIDE}:exec,mode=1777`],
    ...[...settings.extra_args, `--entrypoint=${BMO_INSIDE}`],
  ];
  const remote: Remote = {
    program,
    whereabouts:
      `in a container of the image ${image}, ${network ? "with" : "without"} network. ` +
      `Only ${shared.join(", ")} is shared with the user's machine; all else is lost when bmo ends.`,
    filesCommand: [program, ...run, "--", image, FILES_CHILD_ROLE, CACHE_INSIDE],
    bmoCommand: [program, "exec", "--interactive", name, BMO_INSIDE],
    adviceOn: (complaint) =>
      complaint.includes(BMO_INSIDE)
        ? `${image} cannot run bmo. Use a ${process.arch} Linux image with glibc, such as Debian; not Alpine or scratch.`
        : `Check options.sandbox.extra_args, and that \`${program} run\` works with ${image}.`,
    forceClosed: () => ask([program, "rm", "--force", name], { env }),
  };
  return connect(remote, parts, signal);
}

/** The option is a line of CSV. */
function mount(source: string, target: string): string {
  const field = (text: string): string => `"${text.replaceAll('"', '""')}"`;
  return `--mount=type=bind,${field(`source=${source}`)},${field(`target=${target}`)}`;
}

/** The first that is installed and answers: Docker's client is often there without an engine. */
async function findEngine(parts: SandboxParts, signal: AbortSignal): Promise<Engine> {
  const { settings, env } = parts;
  const names = settings.engine ? [settings.engine] : ["docker", "podman"];
  const complaints: string[] = [];
  for (const program of names.flatMap((name) => findProgram(name, parts) ?? [])) {
    const version = await ask([program, "--version"], { env, signal });
    if (/podman/i.test(version.output)) return { program, options: podmanOptions() };
    const info = await ask([program, "info", "--format={{.SecurityOptions}}"], { env, signal });
    if (info.ok) return { program, options: [`--user=${info.output.includes("rootless") ? "0:0" : ownIds()}`] };
    complaints.push(info.complaint);
  }
  if (complaints.length > 0) throw new Problem(`${complaints.join("\n")}\nStart Docker's engine, or use Podman.`);
  throw new Problem(`There is no ${names.join(" or ")} on PATH. Install it, as with \`apt install podman\`.`);
}

/** Podman would hand the container this machine's proxy variables, with any password in them. */
function podmanOptions(): string[] {
  return ["--http-proxy=false", `--user=${ownIds()}`, ...(process.getuid?.() === 0 ? [] : ["--userns=keep-id"])];
}

function ownIds(): string {
  return `${process.getuid?.()}:${process.getgid?.()}`;
}
