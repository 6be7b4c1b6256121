import { machine, type } from "node:os";
import { Problem } from "../../../../core/errors.ts";
import type { Backend, SandboxParts } from "../backend.ts";
import { type Asking, ask, findProgram, settingPath } from "../launching.ts";
import { connect, ownExecutable, type Remote } from "./remote.ts";
import { FILES_CHILD_ROLE } from "./role.ts";

const COPY_SECONDS = 900;
/** On the host, where the login shell expands it. */
const CACHE = '"$HOME"/.cache/bmo';

/** Given on the command line, these outrank the user's ssh config. */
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

export async function startSsh(parts: SandboxParts, signal: AbortSignal): Promise<Backend> {
  const { host } = parts.settings;
  if (!host) throw new Problem("No host is set. Set options.sandbox.host.");
  const program = findProgram("ssh", parts);
  if (!program)
    throw new Problem("ssh is not on PATH. Install OpenSSH's client, as with `apt install openssh-client`.");
  const ssh = [program, "-T", ...optionsFor(parts).flatMap((option) => ["-o", option]), ...loginFor(parts), "--", host];
  const bmo = await install(ssh, { env: parts.env, signal });
  const remote: Remote = {
    program,
    whereabouts: `on the host ${host}, over SSH, not on the user's machine.`,
    filesCommand: [...ssh, `exec ${bmo} ${FILES_CHILD_ROLE} ${CACHE}`],
    bmoCommand: [...ssh, `exec ${bmo}`],
    adviceOn,
  };
  return connect(remote, parts, signal);
}

function optionsFor(parts: SandboxParts): string[] {
  const { key_file, known_hosts_file } = parts.settings;
  // ssh splits these values at spaces, and expands % in them.
  const file = (key: string, written: string): string =>
    `"${settingPath(key, written, parts).replace(/["\\]/g, "\\$&").replaceAll("%", "%%")}"`;
  const key = key_file ? [`IdentityFile=${file("key_file", key_file)}`, "IdentitiesOnly=yes"] : [];
  const hosts = known_hosts_file
    ? [`UserKnownHostsFile=${file("known_hosts_file", known_hosts_file)}`, "GlobalKnownHostsFile=/dev/null"]
    : [];
  return [...OPTIONS, ...key, ...hosts];
}

function loginFor({ settings: { user, port } }: SandboxParts): string[] {
  return [...(user ? ["-l", user] : []), ...(port ? ["-p", String(port)] : [])];
}

/** Copies this executable to the host unless the very same one is there, and gives its path there. */
async function install(ssh: string[], asking: Asking): Promise<string> {
  const executable = Bun.file(ownExecutable());
  const bmo = `${CACHE}/bmo-${await identityOf(executable)}`;

  // The login shell may be any, so each script is for sh, and has nothing that another would read inside quotes.
  async function onHost(script: string, more: Partial<Asking> = {}): Promise<string> {
    const { ok, output, complaint } = await ask([...ssh, `sh -c '${script}'`], { ...asking, ...more });
    if (!ok) throw new Problem(`${complaint}\n${adviceOn(complaint)}`);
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

async function identityOf(file: Blob): Promise<string> {
  const hasher = new Bun.CryptoHasher("sha256");
  for await (const chunk of file.stream()) hasher.update(chunk);
  return hasher.digest("hex").slice(0, 32);
}

function adviceOn(complaint: string): string {
  if (/host key/i.test(complaint)) {
    return "Check the host's key with its owner, then add it to known_hosts or to options.sandbox.known_hosts_file.";
  }
  if (/Permission denied \(/.test(complaint)) {
    return "Check options.sandbox.user and key_file. A key with a passphrase must be in ssh-agent.";
  }
  if (complaint.includes(".cache")) {
    return "The host needs glibc, and a ~/.cache/bmo with room for bmo's executable, from which programs may run.";
  }
  return "Check options.sandbox.host, port and user, and that plain ssh reaches the host.";
}
