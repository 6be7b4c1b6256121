// The macOS driver: it turns a layout into a Seatbelt profile.
import type { Access, SandboxDriver, SandboxLayout } from "./layout.ts";

const SANDBOX_EXEC = "/usr/bin/sandbox-exec";

const ALWAYS = [
  "(version 1)",
  "(deny default)",
  "(allow process-exec process-fork file-read* file-map-executable ipc-posix-sem ipc-posix-shm pseudo-tty)",
  "(allow signal process-info* (target same-sandbox))",
  "(allow sysctl-read)",
  '(deny sysctl-read (sysctl-name-prefix "kern.procargs"))',
  '(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.bsd.dirhelper"))',
  '(allow file-write-data file-ioctl (regex #"^/dev/(null|zero|ptmx|dtracehelper|stdout|stderr|fd/[0-9]+)$"))',
];

const WITH_NETWORK = [
  "(allow network* system-socket)",
  `(allow mach-lookup (global-name "com.apple.SystemConfiguration.configd" "com.apple.SystemConfiguration.DNSConfiguration"
    "com.apple.networkd" "com.apple.SecurityServer" "com.apple.trustd.agent" "com.apple.ocspd"))`,
];

const RULES: Record<Access, string[]> = {
  write: ["allow file-read* file-read-data file-write*"],
  read: ["allow file-read* file-read-data", "deny file-write*"],
  none: ["deny file-read-data file-write*"],
};

export function createSeatbelt(network: boolean): SandboxDriver {
  return {
    program: SANDBOX_EXEC,
    advice: "Seatbelt cannot start inside another sandbox. Run bmo from a plain terminal.",
    wrap: (layout) => buildCommand(layout, network),
    isAlive: () => true,
    close: async () => {},
  };
}

/**
 * Builds the command with its profile, in which the last rule that matches decides. Paths go in as parameters, so that
 * none is ever read as part of the profile.
 */
function buildCommand({ zones, pinned, reserved }: SandboxLayout, network: boolean): string[] {
  const definitions: string[] = [];
  const parameter = (path: string): string => `(param "P${definitions.push(path)}")`;
  const profile = [
    ...ALWAYS,
    ...(network ? WITH_NETWORK : []),
    ...zones.flatMap(({ path, access }) => {
      const place = `(subpath ${parameter(path)})`;
      return RULES[access].map((rule) => `(${rule} ${place})`);
    }),
    ...reserved.map((path) => `(deny file-write* (subpath ${parameter(path)}))`),
    ...[...pinned, ...zones.filter(({ isFolder }) => isFolder).map(({ path }) => path)].map(
      (path) => `(deny file-write-unlink (literal ${parameter(path)}))`,
    ),
  ];
  return [SANDBOX_EXEC, "-p", profile.join("\n"), ...definitions.map((path, index) => `-DP${index + 1}=${path}`)];
}
