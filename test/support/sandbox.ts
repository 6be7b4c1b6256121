// These helpers configure bmo's sandboxes, and start the container engine and SSH server that they need.

import { chmodSync, copyFileSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { userInfo } from "node:os";
import { dirname, join } from "node:path";
import { binary } from "../../scripts/binary.ts";
import { freePort, type Setting, setUp, until } from "./bmo.ts";
import type { Script, Step } from "./fake-model/index.ts";
import { scratch, writeTree } from "./scratch.ts";

/** What a back end needs to be told: keys of `[options.sandbox]`, and variables for bmo. */
export interface Venue {
  settings: Record<string, unknown>;
  env?: Record<string, string>;
}

export const SSHD = "/usr/sbin/sshd";
export const OS: Venue = { settings: { backend: "os" } };

/** This works like `setUp`, and puts the sandbox in the global config. */
export function setUpIn(venue: Venue, steps: (Step | Script)[] = [], setting: Setting & { sandbox?: object } = {}) {
  const config = `${sandboxToml({ ...venue.settings, ...setting.sandbox })}${setting.config ?? ""}`;
  return setUp(steps, { ...setting, config, env: { ...venue.env, ...setting.env } });
}

export function sandboxToml(settings: object): string {
  const lines = Object.entries(settings).filter(([, value]) => value !== undefined);
  return `\n[options.sandbox]\n${lines.map(([key, value]) => `${key} = ${JSON.stringify(value)}\n`).join("")}`;
}

function output(command: string[], env: Record<string, string> = {}): string {
  const { success, stdout, stderr } = Bun.spawnSync(command, { env: { ...process.env, ...env } });
  if (!success) throw new Error(`${command.join(" ")}: ${stderr}`);
  return stdout.toString();
}

/** The command lines, on this whole machine, that hold `text`. Containers' processes are among them. */
export function processesWith(text: string): string[] {
  const commandOf = (pid: string): string => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, "utf8").replaceAll("\0", " ");
    } catch {
      return "";
    }
  };
  const pids = readdirSync("/proc").filter((name) => /^\d+$/.test(name));
  return pids.map(commandOf).filter((command) => command.includes(text));
}

/** A Podman with a store of its own, which holds `localhost/glibc` and, without a C library, `localhost/bare`. */
export function startPodman() {
  const folder = scratch();
  writeTree(folder, {
    "storage.conf": `[storage]
driver = "vfs"
graphroot = "${folder}/graph"
rootless_storage_path = "${folder}/graph"
runroot = "${folder}/run"
`,
    "containers.conf": `[containers]
default_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "none"
tmp_dir = "${folder}/tmp"
`,
  });
  const env = {
    CONTAINERS_STORAGE_CONF: join(folder, "storage.conf"),
    CONTAINERS_CONF: join(folder, "containers.conf"),
    XDG_RUNTIME_DIR: folder,
    DOCKER_HOST: `unix://${folder}/no-engine.sock`,
  };
  const podman = (...args: string[]) => output(["podman", ...args], env);

  const root = scratch({ "etc/image-name": "the test image\n", "tmp/.keep": "" });
  chmodSync(root, 0o755);
  chmodSync(join(root, "tmp"), 0o777);
  const include = (source: string, target: string): void => {
    mkdirSync(dirname(join(root, target)), { recursive: true });
    copyFileSync(source, join(root, target));
  };
  const save = (name: string): void => {
    output(["tar", "-C", root, "-cf", join(folder, "image.tar"), "."]);
    podman("import", "--change=ENV=PATH=/opt/tools", join(folder, "image.tar"), name);
  };
  // The programs go in a folder that this machine lacks, so that policy can find them only by looking in the image.
  include(Bun.which("busybox") ?? "busybox", "opt/tools/busybox");
  const applets = output(["busybox", "--list"]).match(/^(?!busybox$).+$/gm) ?? [];
  for (const applet of applets) symlinkSync("busybox", join(root, "opt/tools", applet));
  save("localhost/bare");
  for (const library of output(["ldd", binary]).match(/\/\S+/g) ?? []) include(library, library);
  save("localhost/glibc");

  const settings = { backend: "docker", engine: "podman", image: "localhost/glibc" };
  return {
    settings,
    env,
    run: podman,
    containers: () => podman("ps", "--all", "--quiet").trim(),
    [Symbol.dispose]() {
      if (process.getuid?.() === 0) return;
      // Without root, layers belong to other user ids, and a process holds their namespace until `migrate` ends it.
      podman("unshare", "rm", "-rf", join(folder, "graph", "vfs"));
      podman("system", "migrate");
    },
  };
}

export function newKey(path: string): string {
  output(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path]);
  return readFileSync(`${path}.pub`, "utf8");
}

export interface HostSetting {
  /** Mounts, as bubblewrap's options, that only the host has. */
  mounts?: string[];
  /** The login's home folder. Hosts that share one get one copy of bmo between them. */
  home?: string;
  /** A folder to put first on the login's PATH. */
  tools?: string;
}

/** OpenSSH's server on a free loopback port, with throwaway keys. */
export async function startSshd({ mounts, home = scratch(), tools }: HostSetting = {}) {
  const folder = scratch();
  const port = freePort();
  const [key_file, known_hosts_file] = [join(folder, "my 100% key"), join(folder, "known hosts")];
  const hostKey = newKey(join(folder, "host"));
  writeTree(folder, { "known hosts": `[127.0.0.1]:${port} ${hostKey}`, authorized: newKey(key_file) });
  if (process.getuid?.() === 0) mkdirSync("/run/sshd", { recursive: true });

  const options = [
    `ListenAddress=127.0.0.1:${port}`,
    `AuthorizedKeysFile=${folder}/authorized`,
    `SetEnv=HOME=${home} PATH=${tools ? `${tools}:` : ""}/usr/bin:/bin`,
    "PasswordAuthentication=no",
    "StrictModes=no",
    "PidFile=none",
  ].flatMap((option) => ["-o", option]);
  const log = join(folder, "log");
  const apart = mounts ? ["bwrap", "--die-with-parent", "--dev-bind", "/", "/", ...mounts] : [];
  writeTree(folder, { log: "" });
  const server = Bun.spawn([...apart, SSHD, "-D", "-E", log, "-f", "/dev/null", "-h", `${folder}/host`, ...options]);
  const logged = () => readFileSync(log, "utf8");
  await until(() => logged().includes("Server listening"), logged);

  const settings = { backend: "ssh", host: "127.0.0.1", port, user: userInfo().username, key_file, known_hosts_file };
  return { settings, home, [Symbol.dispose]: () => server.kill() };
}
