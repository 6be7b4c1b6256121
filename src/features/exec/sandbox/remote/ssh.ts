// The `ssh` back end, which copies bmo's own executable to a host and runs it there.
import { machine, type } from "node:os";
import { Problem } from "../../../../core/errors.ts";
import type { Backend, SandboxContext } from "../backend.ts";
import { findTrustedProgram, type LauncherOptions, resolveSettingPath, runLauncher } from "../launcher.ts";
import { connectRemote, getOwnExecutable, type Remote } from "./connection.ts";
import { FILES_CHILD_ROLE } from "./role.ts";

const COPY_SECONDS = 900;
/** This folder is on the host, where the login shell expands it. */
const CACHE = '"$HOME"/.cache/bmo';

/** These options are given on the command line, so they outrank the user's ssh config. */
const OPTIONS = [
  "BatchMode=yes",
  "StrictHostKeyChecking=yes",
  "NoHostAuthenticationForLocalhost=no",
  "UpdateHostKeys=no",
  "ConnectTimeout=15",
  "ServerAliveInterval=15",
  "ForwardAgent=no",
  "ForwardX11=no",
  "ClearAllForwardings=yes",
  "PermitLocalCommand=no",
  "RemoteCommand=none",
  "ControlPath=none",
  "LogLevel=ERROR",
];

export async function startSsh(context: SandboxContext, signal: AbortSignal): Promise<Backend> {
  const { host } = context.settings;
  if (!host) throw new Problem("No host is set. Set options.sandbox.host.");
  const program = findTrustedProgram("ssh", context);
  if (!program)
    throw new Problem("ssh is not on PATH. Install OpenSSH's client, as with `apt install openssh-client`.");
  const ssh = [
    program,
    "-T",
    ...buildOptions(context).flatMap((option) => ["-o", option]),
    ...buildLoginFlags(context),
    "--",
    host,
  ];
  const bmo = await install(ssh, { env: context.commandEnv, signal });
  const remote: Remote = {
    program,
    location: `on the host ${host}, over SSH, not on the user's machine.`,
    filesCommand: [...ssh, `exec ${bmo} ${FILES_CHILD_ROLE} ${CACHE}`],
    bmoCommand: [...ssh, `exec ${bmo}`],
    getAdvice,
  };
  return connectRemote(remote, context, signal);
}

function buildOptions(context: SandboxContext): string[] {
  const { key_file, known_hosts_file } = context.settings;
  // ssh splits these values at spaces, and expands % in them.
  const file = (key: string, written: string): string =>
    `"${resolveSettingPath(key, written, context).replace(/["\\]/g, "\\$&").replaceAll("%", "%%")}"`;
  const key = key_file ? [`IdentityFile=${file("key_file", key_file)}`, "IdentitiesOnly=yes"] : [];
  const hosts = known_hosts_file
    ? [`UserKnownHostsFile=${file("known_hosts_file", known_hosts_file)}`, "GlobalKnownHostsFile=/dev/null"]
    : [];
  return [...OPTIONS, ...key, ...hosts];
}

function buildLoginFlags({ settings: { user, port } }: SandboxContext): string[] {
  return [...(user ? ["-l", user] : []), ...(port ? ["-p", String(port)] : [])];
}

/** Copies this executable to the host unless the very same one is there, and gives its path there. */
async function install(ssh: string[], options: LauncherOptions): Promise<string> {
  const executable = Bun.file(getOwnExecutable());
  const bmo = `${CACHE}/bmo-${await hashFile(executable)}`;

  // The login shell may be any, so each script is for sh, and has nothing that another would read inside quotes.
  async function onHost(script: string, more: Partial<LauncherOptions> = {}): Promise<string> {
    const { ok, output, errorText } = await runLauncher([...ssh, `sh -c '${script}'`], { ...options, ...more });
    if (!ok) throw new Problem(`${errorText}\n${getAdvice(errorText)}`);
    return output;
  }

  const answer = await onHost(`if test -x ${bmo}; then echo present; else echo absent; fi; uname -sm`);
  const [, state, system] = answer.match(/^(present|absent)\n(.*)\n$/) ?? [];
  if (!state) {
    const greeting = JSON.stringify(answer.split("\n")[0]);
    throw new Problem(`The host's shell prints ${greeting} as it starts. Keep its profile quiet without a terminal.`);
  }
  const ours = `${type()} ${machine()}`;
  if (system !== ours) throw new Problem(`The host is ${system}, and this bmo runs on ${ours}. Use a host like that.`);
  if (state === "present") return bmo;

  const draft = `${bmo}.$$`;
  const isWhole = `test $(wc -c < ${draft}) -eq ${executable.size}`;
  const copy = `mkdir -p ${CACHE} && cat > ${draft} && ${isWhole} && chmod 700 ${draft} && mv ${draft} ${bmo}`;
  await onHost(`${copy} || { rm -f ${draft}; exit 1; }`, { input: executable, seconds: COPY_SECONDS });
  return bmo;
}

async function hashFile(file: Blob): Promise<string> {
  const hasher = new Bun.CryptoHasher("sha256");
  for await (const chunk of file.stream()) hasher.update(chunk);
  return hasher.digest("hex").slice(0, 32);
}

function getAdvice(errorText: string): string {
  if (/host key/i.test(errorText)) {
    return "Check the host's key with its owner, then add it to known_hosts or to options.sandbox.known_hosts_file.";
  }
  if (/Permission denied \(/.test(errorText)) {
    return "Check options.sandbox.user and key_file. A key with a passphrase must be in ssh-agent.";
  }
  if (errorText.includes(".cache")) {
    return "The host needs glibc, and a ~/.cache/bmo with room for bmo's executable, from which programs may run.";
  }
  return "Check options.sandbox.host, port and user, and that plain ssh reaches the host.";
}
