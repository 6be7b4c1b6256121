import { findDirs } from "../../src/config/dirs.ts";

export function rulesFor({ root = "/home/me/project", autoApprove = false, contained = false, ...permissions } = {}) {
  const lists = { allowed_tools: [], allowed_commands: [], denied_commands: [], denied_paths: [], pass_env: [] };
  return {
    root,
    autoApprove,
    facts: () => ({ contained }),
    dirs: findDirs({ HOME: "/home/me" }),
    permissions: { ...lists, allowed_hosts: [], ...permissions },
  };
}

export function exec(text, more = {}) {
  return { kind: "exec", argv: text.split(" "), text, readOnly: false, ...more };
}
